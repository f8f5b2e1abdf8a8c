//! The archs that a build is asked for.

use super::any::Arch;
use super::origin::Origin;
use super::platform::Platform;
use crate::support::CollectVec;

/// The archs that a build is asked for, before any are dropped as unsupported by the toolchain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The platform to build for.
    pub platform: Platform,
    /// Where the list was written.
    pub written: Origin,
    /// Where the archs came from, including detected GPUs or a fallback, as a phrase that can
    /// follow "from".
    pub origin: String,
    /// Whether `fallback-archs` stands in for `native`.
    pub is_fallback: bool,
    /// The list's archs for that platform: sorted, free of duplicates, and never empty.
    pub wanted: Vec<Wanted>,
}

impl Request {
    /// Returns whether every arch is named outright, so that no toolchain changes the list.
    pub fn is_exact(&self) -> bool {
        self.wanted.iter().all(|wanted| wanted.required)
    }

    /// Returns all the archs, including those that a toolchain may drop.
    pub fn archs(&self) -> Vec<Arch> {
        self.wanted
            .iter()
            .map(|wanted| wanted.arch.clone())
            .collect_vec()
    }
}

/// One arch of a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// The arch.
    pub arch: Arch,
    /// Whether a toolchain that lacks the arch is an error. A member of a family or of `all` is
    /// dropped instead.
    pub required: bool,
}
