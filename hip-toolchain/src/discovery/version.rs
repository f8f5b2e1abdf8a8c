//! Versions of HIP and CUDA, read from their headers.

use std::fmt;

use camino::Utf8Path;

use crate::support::env::Env;
use crate::support::text::around;

/// The major and minor version of HIP or CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Returns the value of `#define NAME <number>` in a header.
pub(super) fn defined_number(header: &[u8], name: &str) -> Option<u32> {
    around(header, name).find_map(|(before, after)| {
        let value = after.split(|&byte| byte == b'\n').next()?;
        before.trim_ascii_end().ends_with(b"define").then_some(())?;
        std::str::from_utf8(value).ok()?.trim().parse().ok()
    })
}

/// Returns the version of the HIP headers in an include folder, and watches their version header.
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
