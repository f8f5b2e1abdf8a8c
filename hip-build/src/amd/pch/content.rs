//! A preamble in the form in which jobs take it.

use camino::Utf8Path;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::process::Invocation;

use super::preamble::{FROM_STANDARD_INPUT, Preamble};
use crate::amd::driver::{Pass, to_front_end};

#[derive(Clone)]
pub struct Content {
    /// Its last header, for people.
    pub label: String,
    /// Its `#include` lines.
    pub source: String,
    /// Whether those name only the toolchain's headers.
    pub is_toolchains: bool,
}

impl Content {
    pub fn new(pass: &Pass, preamble: &Preamble) -> Self {
        let label = match preamble.headers.last() {
            Some(header) if header.operand.starts_with('<') => header.name.clone(),
            Some(header) => pass.inputs.roots.portable(&header.real_path),
            None => "clang's HIP wrapper".to_owned(),
        };
        let mut headers = preamble.headers.iter();
        Self {
            label,
            source: preamble.source(),
            is_toolchains: headers.all(|it| pass.headers.is_toolchain_header(&it.path)),
        }
    }

    /// The same in every checkout.
    pub fn digest(&self, pass: &Pass) -> Digest {
        let pieces = self.source.split('"');
        Digest::of_parts(pieces.map(|piece| pass.inputs.roots.portable(piece)))
    }
}

/// The pass's command for a source that is given on standard input.
pub fn from_standard_input(pass: &Pass, source: &Utf8Path) -> Invocation {
    let map = format!("-fmacro-prefix-map={FROM_STANDARD_INPUT}=");
    (pass.clang.clone())
        .args(to_front_end([map.as_str()]))
        .args(["-fno-color-diagnostics", "-"])
        .reading(source)
}
