//! The machine that the host code is for.

use object::elf::{EM_AARCH64, EM_X86_64};

use crate::error::{Error, ErrorKind, Result};
use crate::support::env::Env;

/// A target that can be served.
#[derive(Clone, Debug)]
pub struct Target {
    /// Cargo's name for it, which clang also takes.
    pub triple: String,
    /// The name of its library folders and of its GCC, such as `aarch64-linux-gnu`.
    pub gnu_name: String,
    pub elf_machine: u16,
    pub is_cross: bool,
}

impl Target {
    /// Cargo's target, or outside a build script this machine.
    pub fn from_env(env: &Env) -> Result<Self> {
        use std::env::consts::{ARCH, OS};
        let this_machine = format!("{ARCH}-unknown-{OS}-gnu");
        let host = env.peek("HOST").filter(|_| env.peek("TARGET").is_some());
        let triple = host.and(env.peek("TARGET")).unwrap_or(&this_machine);
        let cpu = triple.split('-').next().unwrap_or_default();
        let elf_machine = match cpu {
            _ if !triple.ends_with("-linux-gnu") => return Err(unsupported("for", triple)),
            _ if OS != "linux" => return Err(unsupported("on", OS)),
            "x86_64" => EM_X86_64,
            "aarch64" => EM_AARCH64,
            _ => return Err(unsupported("for", triple)),
        };
        Ok(Self {
            triple: triple.to_owned(),
            gnu_name: format!("{cpu}-linux-gnu"),
            elf_machine,
            is_cross: host.is_some_and(|host| host != triple),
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
