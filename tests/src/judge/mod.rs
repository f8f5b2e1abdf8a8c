//! Judges of a linked program that need no GPU. None of them uses hip-build's own parsers.
//!
//! `tests/e2e/harness.rs` checks them on programs that clang has built alone.
//!
//! | Claim | Judge |
//! |---|---|
//! | Every kernel and variable registers, and launches reach the right one | `Recording`: a preloaded library takes the place of the runtime's calls, and dumps each bundle |
//! | The runtime would find each of them; shared state exists once | `assert_complete`; `copies_of` |
//! | Bundles are well formed, and a GPU gets the right code object | `Bundle`, by the toolchain's `clang-offload-bundler`; `comgr_lookup`, by the runtime's own look-up |
//! | The code is what clang would make | `assert_same_instructions`: each function's opcodes, in any order, without waits and padding |
//! | The results are right | `Probe`, on a simulated GPU under the real runtime |
//!
//! Three programs are built but not run, since the runtime refuses them whoever links them: a weak
//! variable of two files on runtime 5.2, a device constructor from clang 22, and clang 22's compressed
//! bundles before runtime 7.

mod bundle;
mod descriptor;
mod linker;
mod probe;
mod recording;
mod reference;

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use cpp_demangle::{DemangleOptions, Symbol};

pub use bundle::{Bundle, CodeObject};
pub use descriptor::{Descriptor, Reserved};
pub use linker::Linker;
pub use probe::{Probe, Words, pointer_in};
pub use recording::{Event, Kind, Recording, Registered};
pub use reference::{assert_same_instructions, whole_program};

use crate::{Run, command, places};

/// A symbol as the source spells it, such as `ns::fill<int>`: demangled, and without parameters,
/// return type or the suffix that makes a file-local name unique.
pub fn plain_name(symbol: &str) -> String {
    let stem = symbol.split('.').next().unwrap_or(symbol);
    let options = DemangleOptions::new().no_params().no_return_type();
    // A bare `f` would demangle as the type `float`.
    let mangled = stem
        .starts_with("_Z")
        .then(|| Symbol::new(stem).ok())
        .flatten();
    mangled
        .and_then(|symbol| symbol.demangle(&options).ok())
        .unwrap_or_else(|| stem.to_owned())
}

/// Compiles C source into a library for `LD_PRELOAD`.
pub fn preloadable(source: &str) -> PathBuf {
    compiled("preload", source, &["-shared", "-fPIC"])
}

/// Compiles one of the judges' C files, unless an earlier test has.
fn compiled(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    source.hash(&mut hasher);
    let folder = places::state_folder("judges");
    let output = folder.join(format!("{name}-{:x}", hasher.finish()));
    let _lock = places::lock(&folder);
    if !output.exists() {
        places::write(&folder.join("judge.c"), source);
        command("cc")
            .args(["-Wall", "-Werror", "judge.c", "-o", "judge", "-ldl"])
            .args(flags)
            .current_dir(&folder)
            .run();
        fs::rename(folder.join("judge"), &output).unwrap();
    }
    output
}
