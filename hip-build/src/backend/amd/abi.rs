//! Holds foreign device code to the code object version of the build.
//!
//! A kernel finds its hidden arguments, such as `printf`'s buffer, at offsets that the version
//! decides. lld refuses two stated versions, but links code that states none for any version.

use hip_toolchain::format::bitcode;
use hip_toolchain::{Error, ErrorKind, Result};

/// What LLVM 15 and older make unless told otherwise, and do not state.
const UNSTATED: u64 = 4;

/// One unit's code for one arch.
pub struct Code<'a> {
    name: &'a str,
    stated: Option<u64>,
}

impl<'a> Code<'a> {
    pub fn new(name: &'a str, bitcode: &[u8]) -> Self {
        let stated = bitcode::code_object_version(bitcode);
        Self { name, stated }
    }

    fn version(&self) -> u64 {
        self.stated.unwrap_or(UNSTATED)
    }
}

/// Fails unless all agree with the first, and gives the flag with which lld makes their version.
pub fn linker_flag(units: &[Code]) -> Result<Option<String>> {
    let Some(first) = units.first() else {
        return Ok(None);
    };
    if let Some(other) = units.iter().find(|unit| unit.version() != first.version()) {
        let (name, version) = (other.name, other.version());
        let message = format!(
            "`{name}` is for code object version {version}, but `{}` is for version {}",
            first.name,
            first.version()
        );
        return Err(Error::new(ErrorKind::Toolchain, message).help(format!(
            "add `.flag(\"-mcode-object-version={version}\")` in build.rs, or get a build of it from this compiler"
        )));
    }
    let is_unstated = units.iter().any(|unit| unit.stated.is_none());
    Ok(is_unstated.then(|| format!("-plugin-opt=-amdhsa-code-object-version={UNSTATED}")))
}
