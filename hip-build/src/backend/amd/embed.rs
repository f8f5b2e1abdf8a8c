//! From code objects to bundles, and from bundles to objects that a host linker takes.

use hip_toolchain::arch::TargetId;
use hip_toolchain::format::bundle;
use hip_toolchain::{Error, ErrorKind, Result};
use object::elf::{SHF_ALLOC, SHF_WRITE};

use super::host_object::{bundle_symbol, handle_symbol};
use super::linked::Image;
use crate::backend::Session;
use crate::config::Config;
use crate::config::options::Output;
use crate::format::archive::Member;
use crate::format::elf::{Binding, NewObject};

/// The bundle of one group. `archs` is sorted, so exact targets precede generic ones, which some
/// runtimes would otherwise prefer.
pub fn bundle(image: &Image, archs: &[TargetId]) -> Vec<u8> {
    let names: Vec<String> = archs.iter().map(TargetId::to_string).collect();
    let code = names
        .iter()
        .filter_map(|name| Some((name.as_str(), image.code.get(name)?.as_slice())));
    bundle::write(&code.collect::<Vec<_>>())
}

/// The object that gives a group's units their bundle and their shared handle.
pub fn member(config: &Config, units: &[String], bundle: &[u8]) -> Member {
    // A crate that takes over a device library's group defines the same symbols, and has to win.
    let binding = if config.output == Output::DeviceLibrary {
        Binding::Weak
    } else {
        Binding::Strong
    };
    let mut object = NewObject::new(config.target.elf_machine);
    let code = object.section(".hip_fatbin", SHF_ALLOC, bundle::ALIGNMENT, bundle);
    let handle = object.section(".hip_gpubin_handle", SHF_ALLOC | SHF_WRITE, 8, &[0; 8]);
    for unit in units {
        object.define(&bundle_symbol(unit), code, binding);
        object.define(&handle_symbol(unit), handle, binding);
    }
    Member {
        name: format!("bundle-{}.o", units.first().map_or("", String::as_str)),
        bytes: object.finish(),
    }
}

/// The runtime reads only the start of a bundle to find its entries.
pub fn check_table(archs: &[TargetId]) -> Result<()> {
    let names: Vec<String> = archs.iter().map(TargetId::to_string).collect();
    let size = bundle::table_size(&names.iter().map(String::as_str).collect::<Vec<_>>());
    if size <= bundle::MOST_TABLE_BYTES {
        return Ok(());
    }
    let message = format!(
        "a bundle for {} archs has a table of {size} bytes, but the HIP runtime reads only the first {}",
        archs.len(),
        bundle::MOST_TABLE_BYTES
    );
    Err(Error::new(ErrorKind::Arch, message)
        .help("list fewer archs: a generic target such as `gfx11-generic` covers a family, and an ID without features covers both settings")
        .help("or ship several programs, with `cargo hip package --split`"))
}

/// Host code reaches its data with 32-bit offsets, and the bundles lie between the two.
pub fn check_size(session: &mut Session, bytes: u64) -> Result<()> {
    const MIB: u64 = 1 << 20;
    const LIMIT: u64 = 2048 * MIB;
    const REMEDY: &str = "list fewer archs or generic targets, call `compress(true)`, ship one program for each arch \
        with `cargo hip package --split`, or load kernels from files made by `compile_module`";
    let message = format!(
        "the device code takes {} MiB, and a program cannot be linked once its code and data pass 2 GiB",
        bytes / MIB
    );
    if session.config.output == Output::Module || bytes < LIMIT / 4 * 3 {
        Ok(())
    } else if bytes < LIMIT - 16 * MIB {
        session.warnings.add(&format!("{message}; {REMEDY}"));
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Link, message).help(REMEDY))
    }
}
