//! Repairs a fault of clang 15 to 24 with file-local device variables.
//!
//! With `-fgpu-rdc`, clang adds `.static.HASH` to such a variable's name once host code has used it.
//! Device code that it has generated before that point keeps the old name, which nothing defines.

use camino::Utf8Path;
use hip_toolchain::format::bitcode::Module;
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, Result};

use super::ir_text;
use crate::session::tool;

/// The old and the new name of each variable that a module has under both.
pub fn find(module: &Module) -> Vec<(String, String)> {
    let mut lost = Vec::new();
    for symbol in module.symbols.iter().filter(|symbol| symbol.defined) {
        // A managed variable's second symbol has a further suffix, and no code names it.
        let Some((old, _)) = (symbol.name.split_once(".static.")).filter(|it| !it.1.contains('.'))
        else {
            continue;
        };
        if (module.symbols.iter()).any(|other| !other.defined && other.name == old) {
            lost.push((old.to_owned(), symbol.name.clone()));
        }
    }
    lost
}

/// Gives each variable in a file of unoptimised IR text one name, and has `compiler` replace the file
/// by optimised bitcode. An optimiser that saw both names would take them for two variables.
pub fn repair(file: &Utf8Path, lost: &[(String, String)], compiler: &Invocation) -> Result<()> {
    let mut text = String::from_utf8_lossy(&files::read(file)?).into_owned();
    for (old, _) in lost {
        ir_text::remove_variable(&mut text, old);
    }
    let text_file = file.with_extension("ll");
    files::write(&text_file, ir_text::renamed(&text, lost).as_bytes())?;
    let clang = (compiler.clone()).args(["-c", text_file.as_str(), "-o", file.as_str()]);
    tool::run(clang, ErrorKind::Compile, "clang did not read it back").map(drop)
}
