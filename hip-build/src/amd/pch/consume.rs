//! Compiles a file with a precompiled header.

use hip_toolchain::Result;
use hip_toolchain::support::os;
use hip_toolchain::support::process::Invocation;

use super::job::{FILES, HEADER, NO_MODULES};
use crate::amd::driver::{Pass, to_front_end};
use crate::engine::job::Outcome;

/// A precompiled header that a compile may use.
pub struct Precompiled {
    flags: Vec<String>,
    /// The files in it.
    files: Vec<String>,
    /// The warnings that parsing those files caused.
    diagnostics: String,
}

impl Precompiled {
    /// Takes the result of a precompile job, and the include guards that the file defines ahead of
    /// its preamble's headers. Returns `None` if the file must be compiled without the header.
    pub fn load(outcome: &Outcome, pass: &Pass, guards: &[String]) -> Result<Option<Self>> {
        let Some(header) = outcome.optional_output(HEADER) else {
            return Ok(None);
        };
        let list = outcome.output(FILES)?.read()?;
        let files: Vec<String> = String::from_utf8_lossy(&list)
            .lines()
            .map(str::to_owned)
            .collect();
        if !guards.is_empty() && may_test_any(pass, &files, guards) {
            return Ok(None);
        }
        // A precompiled header refers to its files by their absolute paths.
        let mut flags = vec![format!(
            "-ffile-prefix-map={}=.",
            pass.inputs.roots.package()
        )];
        flags.extend(
            to_front_end([NO_MODULES, "-include-pch", header.path.as_str()]).map(str::to_owned),
        );
        Ok(Some(Self {
            flags,
            files,
            diagnostics: outcome.diagnostics.clone(),
        }))
    }

    /// Has `run` run `clang` with this header, and again without it if clang rejects the header.
    /// Returns the warnings.
    pub fn compile(
        &self,
        clang: Invocation,
        run: impl Fn(Invocation) -> Result<String>,
    ) -> Result<String> {
        // How clang's errors about an unusable header refer to it. The wording differs
        // between errors, and between clang 15, 19 and 22.
        const NAMES: [&str; 4] = ["precompiled header", "precompiled file", "PCH", "AST file"];
        let mut with_header = clang.clone();
        with_header.args.splice(..0, self.flags.iter().cloned());
        match run(with_header) {
            Ok(diagnostics) => Ok(self.diagnostics.clone() + &diagnostics),
            Err(error) if NAMES.iter().any(|name| error.message().contains(name)) => run(clang),
            Err(error) => Err(error),
        }
    }

    /// Adds the header's files to those of a compile's depfile, if that is too short to have them.
    /// Clang 15 to 22 list them by themselves, but nothing promises that, and a compiler that did
    /// not would otherwise get stale cache hits.
    pub fn add_files_to(self, read: &mut Vec<String>) {
        if self.files.len() > read.len() {
            read.extend(self.files);
        }
    }
}

/// The headers were precompiled without the guards defined, which matters if they test one.
fn may_test_any(pass: &Pass, files: &[String], guards: &[String]) -> bool {
    let mentions_one = |text: &[u8]| {
        guards
            .iter()
            .any(|guard| os::find(text, guard.as_bytes()).is_some())
    };
    let mut texts = files
        .iter()
        .filter_map(|path| std::fs::read(pass.inputs.roots.locate(path)).ok());
    pass.clang
        .args
        .iter()
        .any(|flag| mentions_one(flag.as_bytes()))
        || texts.any(|text| mentions_one(&text))
}
