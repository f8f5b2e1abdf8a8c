//! Archives and objects that someone else built with `hipcc -fgpu-rdc`.

use hip_toolchain::arch::TargetId;
use hip_toolchain::format::bitcode;
use hip_toolchain::format::rdc_object::{
    DeviceImage, {self},
};
use hip_toolchain::support::digest::Digest;
use hip_toolchain::target::Target;
use hip_toolchain::{Error, ErrorKind, Result};

use super::host_object;
use crate::backend::link::Interface;
use crate::backend::session::Party;
use crate::engine::cache::Blob;
use crate::format::archive::Member;
use crate::format::elf::Object;

/// A foreign object with device code.
pub struct Foreign {
    pub id: String,
    /// Such as `libvendor.a(kernels.o)`.
    pub name: String,
    pub host_object: Vec<u8>,
    /// By arch.
    pub modules: Vec<(Blob, Interface)>,
}

/// What a build needs of foreign code.
pub struct Needs<'a> {
    pub archs: &'a [TargetId],
    pub target: &'a Target,
    /// The newest bitcode that the toolchain reads.
    pub llvm_major: Option<u32>,
}

/// Splits a file into its objects with device code and its plain host members.
pub fn read(party: &Party, path: &str, needs: &Needs) -> Result<(Vec<Foreign>, Vec<Member>)> {
    let (mut with_device_code, mut plain) = (Vec::new(), Vec::new());
    for (name, member) in party.read_archive(path)? {
        match read_member(party, &member, &name, needs)
            .map_err(|error| error.within(format!("`{name}`")))?
        {
            Some(foreign) => with_device_code.push(foreign),
            None => plain.push(member),
        }
    }
    if with_device_code.is_empty() {
        let error = Error::new(
            ErrorKind::Config,
            format!("`{}` holds no relocatable device code", party.display(path)),
        );
        return Err(error.help("build it with `hipcc -fgpu-rdc -c`, or link it as a plain library with `cargo::rustc-link-lib`"));
    }
    Ok((with_device_code, plain))
}

fn read_member(
    party: &Party,
    member: &Member,
    name: &str,
    needs: &Needs,
) -> Result<Option<Foreign>> {
    if bitcode::is_bitcode(&member.bytes) {
        return Err(
            Error::new(ErrorKind::Unsupported, "its host code is bitcode")
                .help("build it without `-flto`"),
        );
    }
    if Object::parse(&member.bytes)?.machine() != needs.target.elf_machine {
        let error = Error::new(
            ErrorKind::Config,
            format!("its host code is not for {}", needs.target.triple),
        );
        return Err(error.help("use the build of it that is for this target"));
    }
    let images = rdc_object::device_images(&member.bytes)?;
    if images.is_empty() {
        return Ok(None);
    }
    let module = |arch: &TargetId| {
        let bytes = image_for(&images, arch)?;
        check_readable(bytes, needs.llvm_major)?;
        let interface = Interface::of(only_module(bytes)?);
        Ok((party.inputs.cache.put_bytes_once(bytes)?, interface))
    };
    let id = party.library.unit_id(Digest::of(&member.bytes).as_str());
    Ok(Some(Foreign {
        name: name.to_owned(),
        modules: needs.archs.iter().map(module).collect::<Result<_>>()?,
        host_object: host_object::normalize(&member.bytes, &id)?,
        id,
    }))
}

/// Code for any setting of a feature serves a build for one setting, but not the other way round.
fn image_for<'a>(images: &[DeviceImage<'a>], arch: &TargetId) -> Result<&'a [u8]> {
    let serves = |id: TargetId| id.covers(arch);
    let found = images
        .iter()
        .find(|image| image.target_id.parse().is_ok_and(serves));
    found.map(|image| image.bytes).ok_or_else(|| {
        let held: Vec<&str> = images
            .iter()
            .map(|image| image.target_id.as_str())
            .collect();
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
    if module.is_followed {
        let message = "its device code is that of several objects, joined as by `ld -r`";
        return Err(Error::new(ErrorKind::Unsupported, message)
            .help("give those objects, or an archive of them"));
    }
    Ok(module)
}

fn check_readable(image: &[u8], newest: Option<u32>) -> Result<()> {
    match (bitcode::llvm_major(image), newest) {
        (Some(writer), Some(reader)) if writer > reader => Err(Error::new(
            ErrorKind::Toolchain,
            format!("it holds bitcode from LLVM {writer}, which this toolchain's LLVM {reader} cannot read"),
        )
        .help(format!("use a toolchain with clang {writer} or later, or get a build of it from an older one"))),
        _ => Ok(()),
    }
}
