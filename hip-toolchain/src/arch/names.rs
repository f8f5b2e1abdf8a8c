//! The built-in words of arch lists, and the error for any other word.

use super::amd::PROCESSORS;
use super::nvidia::NVIDIA_PROCESSORS;
use crate::error::Error;
use crate::spelling;

/// The keyword for every processor that the toolchain supports.
pub const ALL: &str = "all";
/// The keyword for the GPUs in this machine.
pub const NATIVE: &str = "native";

/// The error for a word that is neither built in nor one of `sets`, with a suggestion if one is close.
pub(super) fn unknown<'a>(word: &str, sets: impl IntoIterator<Item = &'a str>) -> Error {
    if word == "amdgcnspirv" {
        return Error::arch("`amdgcnspirv` (SPIR-V) is not supported")
            .help("a generic target such as `gfx11-generic` also covers several GPUs");
    }
    let error = Error::arch(format!("unknown arch `{word}`"));
    let words = sets.into_iter().map(str::to_owned).chain(known_names());
    match spelling::closest(word, words) {
        Some(near) => error.help(format!("did you mean `{near}`?")),
        None => error,
    }
    .help("`cargo hip arch list` shows the archs, products and families")
}

/// Returns every built-in word. The most common chips come first, so that they win ties as
/// suggestions.
pub(super) fn known_names() -> Vec<String> {
    let mut names = Vec::new();
    let mut add = |name: &str| names.push(name.to_owned());
    for name in ["gfx90a", "gfx942", "gfx1030", "gfx1100", ALL, NATIVE] {
        add(name);
    }
    for known in PROCESSORS {
        add(known.name);
        if let Some(family) = known.family() {
            add(family);
        }
        known.products().for_each(&mut add);
    }
    for known in NVIDIA_PROCESSORS {
        let number = known.arch().capability();
        add(&format!("sm_{number}"));
        add(&format!("sm_{number}+ptx"));
        add(&format!("compute_{number}"));
        add(known.family);
        known.products().for_each(&mut add);
    }
    names
}
