//! The archs that a build is asked for.

use super::any::Arch;
use super::origin::Origin;
use super::platform::Platform;

/// The archs that a build is asked for, before the toolchain has had its say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The platform in force.
    pub platform: Platform,
    /// Where the list was written.
    pub written: Origin,
    /// Where the archs come from, be it GPUs or a fallback, as a phrase that can follow "from".
    pub origin: String,
    /// The platform's own archs: sorted, free of duplicates, and never empty.
    pub wanted: Vec<Wanted>,
}

impl Request {
    /// All its archs, those that a toolchain may drop included.
    pub fn archs(&self) -> Vec<Arch> {
        self.wanted
            .iter()
            .map(|wanted| wanted.arch.clone())
            .collect()
    }
}

/// One arch of a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// The arch.
    pub arch: Arch,
    /// False for a member of a family or of `all`, which a toolchain that lacks it may drop.
    pub outright: bool,
}
