//! Questions to a compiler: its version, and the archs that it supports.

use super::chosen::Chosen;
use super::faults;
use crate::arch::{Arch, Request, Wanted};
use crate::error::{Error, ErrorKind, Result};
use crate::support::PushAll;
use crate::support::process::{Invocation, Output};

/// The queries that both vendors' toolchains answer.
pub trait Tools {
    /// Returns the GPU compiler.
    fn compiler(&self) -> &Chosen;

    /// Runs the compiler, and returns the line that states its version.
    fn version_line(&self) -> Result<String>;

    /// Runs the compiler, and returns those of `archs` that it can build for.
    fn supported(&self, archs: &[Arch]) -> Result<Vec<Arch>>;

    /// Returns the requested archs that the toolchain supports. Unsupported members of families are
    /// dropped, and any other unsupported arch is an error.
    fn narrow(&self, request: &Request) -> Result<Vec<Arch>> {
        let supported = self.supported(&request.archs())?;
        let (mut unsupported, mut suggestions) = (Vec::new(), Vec::new());
        for Wanted { arch, required } in &request.wanted {
            if !supported.contains(arch) && (*required || supported.is_empty()) {
                unsupported.push(format!("`{arch}`"));
                // A well-formed name that neither our table nor the compiler knows may be a typo.
                suggestions.push_all(arch.suggestion().filter(|_| *required));
            }
        }
        if unsupported.is_empty() {
            return Ok(supported);
        }
        let message = format!(
            "this toolchain ({}, at `{}`) cannot build for {}, from {}",
            self.version_line()?,
            self.compiler().path,
            unsupported.join(", "),
            request.origin
        );
        let mut error = Error::new(ErrorKind::Arch, message);
        if request.origin.contains("HIP_ARCHS") {
            error = error.help("`--arch` and `--simulate` of `cargo hip` set that variable too");
        }
        for near in suggestions {
            error = error.help(format!("did you mean `{near}`?"));
        }
        Err(error
            .help("if the GPU is newer than the compiler or its device libraries, install a newer toolchain")
            .help("`cargo hip arch list` shows what this one builds for"))
    }
}

/// Returns the line with the version from the `--version` output of clang or nvcc.
pub fn version_line(output: &str) -> &str {
    let line = output
        .lines()
        .find(|line| line.contains(" version ") || line.contains(", release "));
    line.unwrap_or("unknown version").trim()
}

pub(super) fn ask_version(compiler: Invocation) -> Result<String> {
    let output = ask(compiler.arg("--version"))?;
    Ok(version_line(&output.stdout).to_owned())
}

/// Runs a tool and returns its output. If it fails, the error includes any known remedy.
pub(super) fn ask(invocation: Invocation) -> Result<Output> {
    let output = invocation.run()?;
    if output.status.success() {
        return Ok(output);
    }
    let message = format!(
        "`{invocation}` failed ({})\n{}",
        output.status, output.stderr
    );
    Err(faults::with_remedies(
        Error::new(ErrorKind::Toolchain, message),
        &output.stderr,
    ))
}
