//! Archives and objects that someone else built with `hipcc -fgpu-rdc`.

use hip_toolchain::arch::{Arch, TargetId};
use hip_toolchain::discovery::Rocm;
use hip_toolchain::format::bitcode;
use hip_toolchain::format::offload_entries::{CLANG_SECTIONS, Layout};
use hip_toolchain::format::rdc_object::{self, DeviceImage};
use hip_toolchain::support::CollectVec;
use hip_toolchain::target::Target;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::amd::driver::Commands;
use crate::amd::host;
use crate::engine::cache::Blob;
use crate::groups::{Interface, Unit};
use crate::ids::{ArchId, IdVec, LibraryId};
use crate::object::archive::Member;
use crate::object::elf::Object;
use crate::session::Session;

/// A foreign object with device code, taken apart into what a compile would have made.
pub struct Foreign {
    pub host_object: Vec<u8>,
    pub bitcode: IdVec<ArchId, Blob>,
    pub interfaces: IdVec<ArchId, Interface>,
}

/// The objects of a foreign archive, or a lone foreign object.
#[derive(Default)]
pub struct Archive {
    pub with_device_code: Vec<(Unit, Foreign)>,
    pub plain_members: Vec<Member>,
}

/// Reads one of the files that a library gave to `device_archive`.
pub fn read(
    session: &Session,
    rocm: &Rocm,
    commands: &Commands,
    id: LibraryId,
    path: &str,
) -> Result<Archive> {
    let library = &session.libraries[id];
    let llvm_major = rocm.llvm_major()?;
    let take_apart = |name: &str, object: &[u8]| -> Result<Option<(Unit, Foreign)>> {
        check_host_code(object, &session.config.target)?;
        let images = rdc_object::device_images(object)?;
        if images.is_empty() {
            check_nothing_to_register(object)?;
            return Ok(None);
        }
        let (mut bitcode, mut interfaces) = (IdVec::default(), IdVec::default());
        let mut unit = library.foreign_unit(name, object);
        for (arch_id, arch) in commands.archs.iter() {
            let mut filters = library.config.only_archs.iter();
            if !filters.all(|filter| filter.allows(&Arch::Amd(arch.target.clone()))) {
                unit.left_out.push(arch_id);
                interfaces.push(Interface::default());
                bitcode.push(library.inputs.cache.put_bytes_if_absent(&[])?);
                continue;
            }
            let image = image_for(&images, &arch.target)?;
            check_readable(image, llvm_major)?;
            interfaces.push(Interface::of(only_module(image)?));
            bitcode.push(library.inputs.cache.put_bytes_if_absent(image)?);
        }
        let host_object = host::normalize(object, &unit.cuid)?;
        Ok(Some((
            unit,
            Foreign {
                host_object,
                bitcode,
                interfaces,
            },
        )))
    };
    let mut archive = Archive::default();
    for (name, member) in library.read_archive(path)? {
        match take_apart(&name, &member.bytes).map_err(|error| error.within(format!("`{name}`")))? {
            Some(object) => archive.with_device_code.push(object),
            None => archive.plain_members.push(member),
        }
    }
    if archive.with_device_code.is_empty() {
        let message = format!(
            "`{}` holds no relocatable device code",
            library.display(path)
        );
        return Err(Error::new(ErrorKind::Config, message)
            .help("build it with `hipcc -fgpu-rdc -c`, or link it as a plain library with `cargo::rustc-link-lib`"));
    }
    Ok(archive)
}

fn check_host_code(object: &[u8], target: &Target) -> Result<()> {
    if bitcode::is_bitcode(object) {
        let error = Error::new(ErrorKind::Unsupported, "it is bitcode, not an object");
        return Err(error
            .help("if it has host code, build it without `-flto`")
            .help("if it is device code alone, name it *.bc and give it to `Build::file`"));
    }
    let object = Object::parse(object).map_err(|error| {
        error.help(
            "`device_archive` takes objects for the target, or archives that hold nothing else",
        )
    })?;
    if object.machine() != target.elf_machine {
        let message = format!("its host code is not for {}", target.triple);
        return Err(Error::new(ErrorKind::Config, message)
            .help("use the build of it that is for this target"));
    }
    Ok(())
}

/// A table of kernels waits for the device link, and as a plain member nothing would register it.
fn check_nothing_to_register(bytes: &[u8]) -> Result<()> {
    let object = Object::parse(bytes)?;
    for section in CLANG_SECTIONS {
        let table = object.section_data(section).unwrap_or_default();
        if Layout::of(table).is_none_or(|layout| !layout.entries(table).is_empty()) {
            let message = "it lists kernels or variables, but has no device code that this hip-build can find";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .help("build it with `hipcc -fgpu-rdc -c`, and do not strip it"));
        }
    }
    Ok(())
}

/// Code for `gfx90a` serves a build for `gfx90a:xnack-`, but not the other way round.
fn image_for<'a>(images: &[DeviceImage<'a>], arch: &TargetId) -> Result<&'a [u8]> {
    let serves = |id: TargetId| id.covers(arch);
    let found = images
        .iter()
        .find(|image| image.target_id.parse().is_ok_and(serves));
    found.map(|image| image.bytes).ok_or_else(|| {
        let held = images
            .iter()
            .map(|image| image.target_id.as_str())
            .collect_vec();
        Error::new(
            ErrorKind::Arch,
            format!(
                "it has no device code for {arch}; it holds {}",
                held.join(", ")
            ),
        )
        .help(format!(
            "get a build of it with `--offload-arch={arch}`, or take {arch} off the arch list"
        ))
    })
}

fn only_module(image: &[u8]) -> Result<bitcode::Module> {
    let module = bitcode::summarize(image)?;
    if module.has_trailing_data {
        let message = "its device code is that of several objects, joined as by `ld -r`";
        return Err(Error::new(ErrorKind::Unsupported, message)
            .help("give those objects, or an archive of them"));
    }
    Ok(module)
}

/// LLVM reads the bitcode of older releases, but not that of newer ones.
fn check_readable(image: &[u8], llvm_major: Option<u32>) -> Result<()> {
    match (bitcode::llvm_major(image), llvm_major) {
        (Some(writer), Some(reader)) if writer > reader => Err(Error::new(
            ErrorKind::Toolchain,
            format!("it holds bitcode from LLVM {writer}, which this toolchain's LLVM {reader} cannot read"),
        )
        .help(format!("use a toolchain with clang {writer} or later, or get a build of it from an older one"))),
        _ => Ok(()),
    }
}
