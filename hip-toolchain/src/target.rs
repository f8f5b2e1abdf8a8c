//! The machine that the host code is for, and the machine that builds it.

use std::env::consts::{ARCH, OS};

use crate::error::{Error, ErrorKind, Result};
use crate::format::elf::{EM_AARCH64, EM_X86_64};
use crate::support::env::Env;

/// A supported Rust target.
#[derive(Clone, Debug)]
pub struct Target {
    /// Cargo's target triple, which clang also accepts.
    pub triple: String,
    /// The triple of the machine that runs the build.
    pub host_triple: String,
    /// The GNU triple that names its library folders, such as `aarch64-linux-gnu`.
    pub gnu_name: String,
    /// The `e_machine` of its ELF files.
    pub elf_machine: u16,
    /// Whether the build is a cross-compilation.
    pub is_cross: bool,
}

impl Target {
    /// Returns Cargo's target, or outside a build script this machine.
    ///
    /// Fails with [`ErrorKind::Unsupported`] if the target or the build host is not supported.
    pub fn from_env(env: &Env) -> Result<Self> {
        let this_machine = format!("{ARCH}-unknown-{OS}-gnu");
        let (host, triple) = match (env.peek("HOST"), env.peek("TARGET")) {
            (Some(host), Some(target)) => (host, target),
            _ => (this_machine.as_str(), this_machine.as_str()),
        };
        Self::new(OS, host, triple)
    }

    fn new(host_os: &str, host: &str, triple: &str) -> Result<Self> {
        let cpu = triple.split('-').next().unwrap_or_default();
        let elf_machine = match cpu {
            _ if !triple.ends_with("-linux-gnu") => return Err(unsupported("for", triple)),
            _ if host_os != "linux" => return Err(unsupported("on", host_os)),
            "x86_64" => EM_X86_64,
            "aarch64" => EM_AARCH64,
            _ => return Err(unsupported("for", triple)),
        };
        Ok(Self {
            triple: triple.to_owned(),
            host_triple: host.to_owned(),
            gnu_name: format!("{cpu}-linux-gnu"),
            elf_machine,
            is_cross: host != triple,
        })
    }
}

fn unsupported(relation: &str, name: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("hip-build cannot build {relation} `{name}` yet"),
    )
    .help("it runs on Linux, and builds for x86_64-unknown-linux-gnu and aarch64-unknown-linux-gnu")
    .help("to leave the kernels out elsewhere, test `CARGO_CFG_TARGET_OS` in build.rs")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_hosts_are_unsupported_whatever_they_build_for() {
        const LINUX: &str = "x86_64-unknown-linux-gnu";
        for (os, host) in [
            ("windows", "x86_64-pc-windows-msvc"),
            ("macos", "aarch64-apple-darwin"),
        ] {
            for (triple, blamed) in [
                (host, format!("for `{host}`")),
                (LINUX, format!("on `{os}`")),
            ] {
                let error = Target::new(os, host, triple).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Unsupported);
                assert!(error.message().contains(&blamed), "{error}");
            }
        }
        assert!(
            Target::new("linux", LINUX, "aarch64-unknown-linux-gnu")
                .unwrap()
                .is_cross
        );
    }
}
