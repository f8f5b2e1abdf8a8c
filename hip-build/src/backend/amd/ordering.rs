//! Takes the order of clang's own heap out of the device code that it writes.
//!
//! Clang keeps what host code uses of the device in two sets that are ordered by address: kernels
//! and `extern` variables up to clang 19, and static, inline and template variables up to clang 22.
//! Left alone, one source gives other bitcode in each run, and so another code object.

use camino::Utf8Path;
use hip_toolchain::format::bitcode::{
    Array, Kind, Module, {self},
};
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, Result};

use crate::backend::link::USED_BY_HOST;
use crate::backend::tool;
use crate::format::ir_text;

/// Settles the order of the bitcode in `file`, which `converter` can turn into text and back.
pub fn settle(file: &Utf8Path, converter: &Invocation) -> Result<(Vec<u8>, Module)> {
    let mut bytes = files::read(file)?;
    let module = bitcode::summarize(&bytes)?;
    if sort_in_place(&mut bytes, &module) {
        return Ok((bytes, module));
    }
    let bytes = sort_as_text(file, converter)?;
    bitcode::summarize(&bytes).map(|module| (bytes, module))
}

/// Serves the usual file, in which the sets have decided no symbol's place. It costs no process.
fn sort_in_place(bytes: &mut [u8], module: &Module) -> bool {
    let symbols = &module.symbols;
    let variables =
        (symbols.iter()).filter(|symbol| symbol.defined && symbol.kind == Kind::HostVisible);
    if variables.count() > 1 {
        return false;
    }
    let Some(set) = symbols
        .iter()
        .position(|symbol| symbol.name == USED_BY_HOST)
    else {
        return true;
    };
    let Some(array) = Array::of_variable(bytes, set) else {
        return false;
    };
    let is_defined = |&value: &u64| {
        symbols
            .get(value as usize)
            .is_some_and(|symbol| symbol.defined)
    };
    let is_enough = array.elements.len() == 1 || array.elements.iter().all(is_defined);
    if is_enough {
        array.sort_in(bytes);
    }
    is_enough
}

fn sort_as_text(file: &Utf8Path, converter: &Invocation) -> Result<Vec<u8>> {
    let convert = |mode: &str, from: &Utf8Path, to: &Utf8Path| {
        let clang = (converter.clone()).args([mode, from.as_str(), "-o", to.as_str()]);
        tool::run(clang, ErrorKind::Compile, "it could not be put in order")
    };
    let text_file = file.with_extension("ll");
    convert("-S", file, &text_file)?;
    let text = files::read(&text_file)?;
    let sets = [USED_BY_HOST, "llvm.compiler.used", "llvm.used"];
    let sorted = ir_text::sorted(&String::from_utf8_lossy(&text), &sets);
    files::write(&text_file, sorted.as_bytes())?;
    convert("-c", &text_file, file)?;
    files::read(file)
}
