//! From code objects to bundles, within the limits of the runtime and the host linker.

use hip_toolchain::arch::TargetId;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::format::bundle;
use hip_toolchain::support::{CollectVec, sort_by};
use hip_toolchain::{Error, ErrorKind, Result};

use super::compress;
use crate::linking::Image;
use crate::session::Session;

/// One link group's code objects in one blob.
pub struct Bundle {
    /// See [`Image::registered_by`].
    pub registered_by: Vec<String>,
    pub archs: Vec<TargetId>,
    pub bytes: Vec<u8>,
}

/// Bundles each image, and compresses the bundles if the build asks for that.
pub fn bundle_all(
    session: &mut Session,
    rocm: Option<&Rocm>,
    images: Vec<Image>,
) -> Result<Vec<Bundle>> {
    let compressor = match rocm {
        _ if !session.config.compress => None,
        Some(rocm) => Some(compress::Compressor::new(session, rocm)?),
        None => {
            let warning = "the prebuilt kernels are not compressed: that takes a HIP toolchain";
            session.warnings.add(warning);
            None
        }
    };
    let (mut bundles, mut jobs) = (Vec::new(), Vec::new());
    for mut image in images {
        image.code_objects.retain(|(_, code)| !code.is_empty());
        let mut bytes = write(&mut image.code_objects);
        if let Some(compressor) = &compressor {
            jobs.push(session.add(compressor.job(&image.name, std::mem::take(&mut bytes))));
        }
        let registered_by = image.registered_by;
        bundles.push(Bundle {
            registered_by,
            archs: image
                .code_objects
                .iter()
                .map(|it| it.0.clone())
                .collect_vec(),
            bytes,
        });
    }
    if compressor.is_some() {
        for (bundle, job) in bundles.iter_mut().zip(jobs) {
            bundle.bytes = session.wait(job)?.output(compress::BUNDLE)?.read()?;
        }
        check_total_size(
            session,
            bundles.iter().map(|bundle| bundle.bytes.len() as u64).sum(),
        )?;
    }
    Ok(bundles)
}

/// Sorts `code_objects` and bundles them. Target IDs sort with exact targets ahead of generic ones,
/// as the entries have to be, because runtime 6.4 takes the first one that matches.
pub fn write(code_objects: &mut [(TargetId, Vec<u8>)]) -> Vec<u8> {
    sort_by(code_objects, &|a, b| a.0.cmp(&b.0));
    let names = code_objects.iter().map(|it| it.0.to_string()).collect_vec();
    let mut entries = Vec::new();
    for (index, name) in names.iter().enumerate() {
        entries.push((name.as_str(), &code_objects[index].1[..]));
    }
    bundle::write(&entries)
}

/// The runtime reads only the start of a bundle to find its entries.
pub fn check_table_size(archs: &[TargetId]) -> Result<()> {
    let names = archs.iter().map(TargetId::to_string).collect_vec();
    let size = bundle::table_size(&names.iter().map(String::as_str).collect_vec());
    if size <= bundle::MAX_TABLE_BYTES {
        return Ok(());
    }
    let message = format!(
        "a bundle for {} archs has a table of {size} bytes, but the HIP runtime reads only the first {}",
        archs.len(),
        bundle::MAX_TABLE_BYTES
    );
    Err(Error::new(ErrorKind::Arch, message)
        .help("list fewer archs: a generic target such as `gfx11-generic` covers a family, and an ID without features covers both settings")
        .help("or ship several programs, with `cargo hip package --split`"))
}

/// Host code reaches its data with signed 32-bit offsets, and linkers put the bundles between the two.
pub fn check_total_size(session: &mut Session, bytes: u64) -> Result<()> {
    const MIB: u64 = 1 << 20;
    const MAX_BYTES: u64 = 2048 * MIB;
    const REMEDY: &str = "list fewer archs or generic targets, call `compress(true)`, ship one program for each arch \
        with `cargo hip package --split`, or load kernels from files made by `compile_module`";
    let message = format!(
        "the device code takes {} MiB, and a program cannot be linked once its code and data pass 2 GiB",
        bytes / MIB
    );
    if session.config.output.is_device_only() || bytes < MAX_BYTES / 4 * 3 {
        Ok(())
    } else if bytes < MAX_BYTES - 16 * MIB {
        session.warnings.add(&format!("{message}; {REMEDY}"));
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Link, message).help(REMEDY))
    }
}
