//! Checks that foreign device code has the code object version of the build.
//!
//! That version decides the offsets at which a kernel finds its hidden arguments, such as `printf`'s
//! buffer. lld refuses to link two modules that state different versions, but it links a module
//! that states none as any version.

use hip_toolchain::format::bitcode;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::amd::compile::DeviceCode;
use crate::amd::driver::Commands;
use crate::ids::UnitId;

/// The default of LLVM 15 and older, whose modules do not state it.
const UNSTATED_VERSION: u64 = 4;

/// Fails if the versions differ. If a module states none, tells each linker which one to make.
pub fn match_foreign_abi(commands: &mut Commands, device: &DeviceCode) -> Result<()> {
    let (foreign, compiled): (Vec<UnitId>, Vec<UnitId>) =
        (device.units.ids()).partition(|&unit| device.units[unit].is_foreign);
    if foreign.is_empty() {
        return Ok(());
    }
    for arch in commands.archs.ids() {
        // One compiled unit stands for all that this compiler made.
        let mut stated = Vec::new();
        for &unit in compiled.first().into_iter().chain(&foreign) {
            let version = bitcode::code_object_version(&device.units[unit].bitcode[arch].read()?);
            stated.push((device.program.unit(unit).name.as_str(), version));
        }
        check_same_version(&stated)?;
        if stated.iter().any(|(_, version)| version.is_none()) {
            let flag = format!("-plugin-opt=-amdhsa-code-object-version={UNSTATED_VERSION}");
            commands.archs[arch]
                .linker
                .add_flag("the code object version", &flag);
        }
    }
    Ok(())
}

/// Takes the name and the stated version of each unit.
fn check_same_version(units: &[(&str, Option<u64>)]) -> Result<()> {
    let mut versions =
        (units.iter()).map(|(name, stated)| (name, stated.unwrap_or(UNSTATED_VERSION)));
    let Some((first, expected)) = versions.next() else {
        return Ok(());
    };
    let Some((name, version)) = versions.find(|(_, version)| *version != expected) else {
        return Ok(());
    };
    let message = format!(
        "`{name}` is for code object version {version}, but `{first}` is for version {expected}"
    );
    Err(Error::new(ErrorKind::Toolchain, message).help(format!(
        "add `.flag(\"-mcode-object-version={version}\")` in build.rs, or get a build of it from this compiler"
    )))
}
