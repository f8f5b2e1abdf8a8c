//! Questions to a compiler: its version, and the archs that it supports.

use super::chosen::Chosen;
use super::faults;
use crate::arch::{Arch, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::support::process::{Invocation, Output};

/// What either vendor's toolchain can be asked.
pub trait Tools {
    /// The compiler.
    fn compiler(&self) -> &Chosen;

    /// The line in which the compiler states its version.
    fn version_line(&self) -> Result<String>;

    /// Those of `archs` that this toolchain can build for.
    fn supported(&self, archs: &[Arch]) -> Result<Vec<Arch>>;

    /// Drops the members of families that the toolchain lacks. Lacking a named arch is an error.
    fn narrow(&self, request: &Request) -> Result<Vec<Arch>> {
        let supported = self.supported(&request.archs())?;
        let lacking: Vec<String> = (request.wanted.iter())
            .filter(|wanted| {
                (wanted.outright || supported.is_empty()) && !supported.contains(&wanted.arch)
            })
            .map(|wanted| format!("`{}`", wanted.arch))
            .collect();
        if lacking.is_empty() {
            return Ok(supported);
        }
        let message = format!(
            "this toolchain ({}, at `{}`) cannot build for {}, from {}",
            self.version_line()?,
            self.compiler().path,
            lacking.join(", "),
            request.origin
        );
        // A well-formed name that neither we nor the compiler know may be a slip.
        let named = request
            .wanted
            .iter()
            .filter(|wanted| wanted.outright && !supported.contains(&wanted.arch));
        let slips = named.filter_map(|wanted| wanted.arch.suggestion());
        let error = slips.fold(Error::new(ErrorKind::Arch, message), |error, near| {
            error.help(format!("did you mean `{near}`?"))
        });
        Err(error
            .help("if the GPU is newer than the compiler or its device libraries, install a newer toolchain")
            .help("`cargo hip arch list` shows what this one builds for"))
    }
}

/// Picks the version line out of a compiler's chatter.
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

/// Runs a tool for what it prints.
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
