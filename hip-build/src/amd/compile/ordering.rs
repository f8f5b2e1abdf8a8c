//! Makes the bitcode of a device pass the same in every run.
//!
//! Clang keeps what host code uses of the device in two sets that are ordered by heap address:
//! kernels and `extern` variables up to clang 19, and static, inline and template variables up to
//! clang 22. Unsorted, one source makes different bitcode in each run, and so a different code object.
//!
//! Most files need one array sorted in place. One that uses several kernels or variables of other
//! files, or defines several that the host can reach, has all its symbols sorted as text, in two short
//! runs of clang. A sort that fails leaves the bytes as they were, and fails no build.

use camino::Utf8Path;
use hip_toolchain::format::bitcode::{self, Array, Kind, Module, Symbol};
use hip_toolchain::support::process::Invocation;
use hip_toolchain::support::{CollectVec, files, sort_by};
use hip_toolchain::{Error, ErrorKind, Result};

use super::ir_text;
use crate::groups::GPU_USED_EXTERNAL;

/// A device pass's output.
pub struct Bitcode {
    pub bytes: Vec<u8>,
    pub module: Module,
    /// Why it is still in clang's order. That costs only reproducibility, so it fails no build.
    pub unsorted: Option<Error>,
}

/// Reads and sorts the bitcode in `file`. `converter` turns bitcode into text and back.
pub fn sort(file: &Utf8Path, converter: &Invocation) -> Result<Bitcode> {
    let mut bytes = files::read(file)?;
    let mut module = bitcode::summarize(&bytes)?;
    let mut unsorted = None;
    if !try_sort_in_place(&mut bytes, &module) {
        match sort_as_text(file, &module, converter) {
            Ok(sorted) => (bytes, module) = sorted,
            Err(error) => unsorted = Some(error),
        }
    }
    Ok(Bitcode {
        bytes,
        module,
        unsorted,
    })
}

/// In most files, the sets affect only the order of one array's elements, which can be sorted
/// without starting a process. Returns `false` if the order of the symbols themselves may vary.
fn try_sort_in_place(bytes: &mut [u8], module: &Module) -> bool {
    let symbols = &module.symbols;
    // Clang defines the variables that the host can reach in the order of its second set.
    let variables =
        (symbols.iter()).filter(|symbol| symbol.defined && symbol.kind == Kind::HostVisible);
    if variables.count() > 1 {
        return false;
    }
    let Some(used) = symbols
        .iter()
        .position(|symbol| symbol.name == GPU_USED_EXTERNAL)
    else {
        return true;
    };
    let Some(array) = Array::of_variable(bytes, used) else {
        return false;
    };
    // Clang declares the array's undefined elements in the order of its first set.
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

fn sort_as_text(
    file: &Utf8Path,
    original: &Module,
    converter: &Invocation,
) -> Result<(Vec<u8>, Module)> {
    let unordered_arrays = [GPU_USED_EXTERNAL, "llvm.compiler.used", "llvm.used"];
    ir_text::edit(converter, file, file, &mut |text| {
        ir_text::sorted(text, &unordered_arrays)
    })?;
    let bytes = files::read(file)?;
    let module = bitcode::summarize(&bytes)?;
    if by_name(&module) != by_name(original) {
        return Err(Error::new(
            ErrorKind::Format,
            "sorting its text changed its symbols",
        ));
    }
    Ok((bytes, module))
}

fn by_name(module: &Module) -> Vec<&Symbol> {
    let mut symbols = module.symbols.iter().collect_vec();
    sort_by(&mut symbols, &|a, b| a.name.cmp(&b.name));
    symbols
}
