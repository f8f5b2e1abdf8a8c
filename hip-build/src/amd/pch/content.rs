//! A preamble in the form in which jobs take it.

use camino::Utf8Path;
use hip_toolchain::support::process::Invocation;

use super::preamble::{FROM_STANDARD_INPUT, Preamble};
use crate::amd::driver::{self, Pass, to_front_end};
use crate::digest::Digest;

#[derive(Clone)]
pub struct Content {
    /// Its last header, for people.
    pub label: String,
    /// Its `#include` lines.
    pub source: String,
    /// Whether to try instantiating its templates in the precompiled header. If that turns out to be
    /// unsafe, the header has to be made again.
    pub tries_instances: bool,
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
            // Host code in a user's header nearly always uses templates.
            tries_instances: pass.arch.is_some()
                || headers.all(|it| pass.headers.is_toolchain_header(&it.path)),
        }
    }

    /// The same in every checkout.
    pub fn digest(&self, pass: &Pass) -> Digest {
        let tries = self.tries_instances.then_some("instances");
        let pieces = self.source.split('"').chain(tries);
        Digest::of_parts(pieces.map(|piece| pass.inputs.roots.portable(piece)))
    }
}

/// Standard output by a name beside which no file can be made. Given `-`, clang 15 would put the
/// result of `-ftime-trace` into the package.
pub const STANDARD_OUTPUT: &str = "/dev/fd/1";

/// The pass's command for a source that is given on standard input. It lists the files that it reads
/// beside `source`, with the extension `d`.
pub fn from_standard_input(pass: &Pass, source: &Utf8Path) -> Invocation {
    let map = format!("-fmacro-prefix-map={FROM_STANDARD_INPUT}=");
    (pass.clang.clone())
        .args(to_front_end([map.as_str()]))
        .args(["-fno-color-diagnostics", "-"])
        .args(driver::depfile_flags(&source.with_extension("d")))
        .reading(source)
}
