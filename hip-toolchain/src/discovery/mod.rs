//! Finds the compiler and what belongs to it.

mod cuda;
pub mod faults;
mod install;
mod llvm_libraries;
mod rocm;
mod runtime;

use std::fmt;
use std::ops::Deref;

use camino::{Utf8Path, Utf8PathBuf};
pub use cuda::{Cuda, find_nvcc};
pub use install::installs;
pub use llvm_libraries::llvm_libraries;
pub use rocm::Rocm;
pub use runtime::Runtime;

use super::arch::{Arch, Platform, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::support::env::Env;
use crate::support::process::{Invocation, Output};

/// A file or folder of the toolchain.
#[derive(Clone, Debug)]
pub struct Chosen {
    /// Where it is.
    pub path: Utf8PathBuf,
    /// Why this one, such as "from `ROCM_PATH`".
    pub why: String,
}

impl Chosen {
    fn new(path: impl Into<Utf8PathBuf>, why: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            why: why.into(),
        }
    }
}

/// A release of HIP or CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The tools of one platform, all from one matching set.
#[derive(Clone, Debug)]
pub enum Toolchain {
    /// AMD's.
    Rocm(Rocm),
    /// NVIDIA's, with HIP's headers for it.
    Cuda(Cuda),
}

impl Toolchain {
    /// Looks only at files, and starts no compiler.
    pub fn find(env: &Env, platform: Platform) -> Result<Self> {
        match platform {
            Platform::Amd => Rocm::find(env).map(Self::Rocm),
            Platform::Nvidia => Cuda::find(env).map(Self::Cuda),
        }
    }
}

impl Deref for Toolchain {
    type Target = dyn Tools;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Rocm(rocm) => rocm,
            Self::Cuda(cuda) => cuda,
        }
    }
}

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

fn ask_version(compiler: Invocation) -> Result<String> {
    let output = ask(compiler.arg("--version"))?;
    Ok(version_line(&output.stdout).to_owned())
}

/// Runs a tool for what it prints.
fn ask(invocation: Invocation) -> Result<Output> {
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

fn missing(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Toolchain, message)
}

/// The value of `#define NAME <number>` in a header.
fn defined_number(header: &[u8], name: &str) -> Option<u32> {
    crate::support::text::around(header, name).find_map(|(before, after)| {
        let value = after.split(|&byte| byte == b'\n').next()?;
        before.trim_ascii_end().ends_with(b"define").then_some(())?;
        std::str::from_utf8(value).ok()?.trim().parse().ok()
    })
}

/// The version of the HIP headers in an include folder.
pub fn hip_version(env: &Env, include: &Utf8Path) -> Option<Version> {
    let path = include.join("hip/hip_version.h");
    env.watch(&path);
    let header = std::fs::read(path).ok()?;
    let part = |name| defined_number(&header, name);
    Some(Version(
        part("HIP_VERSION_MAJOR")?,
        part("HIP_VERSION_MINOR")?,
    ))
}
