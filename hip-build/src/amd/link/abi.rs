//! Checks that foreign device code has the code object version of the build.
//!
//! That version decides the offsets at which a kernel finds its hidden arguments, such as `printf`'s
//! buffer. lld refuses to link two modules that state different versions, but it links a module
//! that states none as any version.

use hip_toolchain::format::bitcode;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::amd::compile::DeviceCode;
use crate::amd::driver::Commands;
use crate::config::sources::is_ir;
use crate::session::Session;

/// The default of LLVM 15 and older, whose modules do not state it.
const UNSTATED_VERSION: u64 = 4;

/// Fails if the versions differ. If a module states none, tells each linker which one to make.
pub fn match_foreign_abi(
    session: &Session,
    commands: &mut Commands,
    device: &DeviceCode,
) -> Result<()> {
    let program = &device.program;
    for arch in commands.archs.ids() {
        let (mut compiled, mut foreign) = (None, Vec::new());
        for id in program.units() {
            match session.source_of(program.unit(id)) {
                _ if program.unit(id).left_out.contains(&arch) => {}
                None => foreign.push(id),
                // One compiled unit stands for all that this compiler made.
                Some(path) => compiled = compiled.or((!is_ir(path)).then_some(id)),
            }
        }
        if foreign.is_empty() {
            continue;
        }
        let mut stated = Vec::new();
        for unit in compiled.into_iter().chain(foreign) {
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
