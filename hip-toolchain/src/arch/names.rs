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
pub(super) fn known_names() -> impl Iterator<Item = String> {
    let common = ["gfx90a", "gfx942", "gfx1030", "gfx1100", ALL, NATIVE];
    let amd = PROCESSORS.iter().flat_map(|known| {
        let names = std::iter::once(known.name).chain(known.family());
        names.chain(known.products()).map(str::to_owned)
    });
    let nvidia = NVIDIA_PROCESSORS.iter().flat_map(|known| {
        let number = known.arch().capability();
        let archs = [
            format!("sm_{number}"),
            format!("sm_{number}+ptx"),
            format!("compute_{number}"),
            known.family.to_owned(),
        ];
        archs.into_iter().chain(known.products().map(str::to_owned))
    });
    common
        .map(str::to_owned)
        .into_iter()
        .chain(amd)
        .chain(nvidia)
}
