//! Collects what the checks find, and merges the same failure in many bundles into one message.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::binary::names::{some_of, some_symbols};

/// One problem, with all the bundles that have it.
#[derive(Debug, Serialize)]
pub struct Gap {
    /// Which check failed.
    pub kind: GapKind,
    /// The arch that the problem concerns, if it is a single one.
    pub arch: Option<String>,
    /// The indexes of the bundles.
    pub bundles: BTreeSet<usize>,
    /// The mangled names of the symbols concerned.
    pub symbols: BTreeSet<String>,
    /// The whole problem as a sentence.
    pub message: String,
}

/// The kinds of problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    /// The file has no GPU code, or kpack has moved it out.
    NoCode,
    /// Some device code has not been through a device link.
    Unlinked,
    /// The runtime would refuse a bundle or a code object.
    Unloadable,
    /// A bundle has nothing that a required GPU can load.
    MissingArch,
    /// A kernel is in some of a bundle's archs and not in others.
    MissingKernel,
    /// The host registers a kernel with a bundle that lacks it.
    WrongBundle,
}

/// What makes two failures the same [`Gap`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    kind: GapKind,
    arch: Option<String>,
    text: String,
}

/// What has been found so far.
#[derive(Debug, Default)]
pub struct Findings {
    faults: BTreeMap<Fault, (BTreeSet<usize>, BTreeSet<String>)>,
    pub notes: BTreeSet<String>,
    pub kernels: BTreeSet<String>,
    pub registrations: usize,
    pub depends_on_features: bool,
    pub left_out: BTreeMap<String, BTreeSet<String>>,
}

impl Findings {
    /// Records kernels that an arch lacks on purpose.
    pub fn leave_out(&mut self, arch: &str, kernels: BTreeSet<String>) {
        if !kernels.is_empty() {
            (self.left_out.entry(arch.to_owned()).or_default()).extend(kernels);
        }
    }

    pub fn has_gaps(&self) -> bool {
        !self.faults.is_empty()
    }

    /// Removes and returns the gaps, sorted by kind and arch.
    pub fn take_gaps(&mut self) -> Vec<Gap> {
        std::mem::take(&mut self.faults)
            .into_iter()
            .map(gap)
            .collect()
    }

    pub fn add(
        &mut self,
        kind: GapKind,
        arch: Option<&str>,
        text: impl Into<String>,
        bundle: Option<usize>,
        symbols: impl IntoIterator<Item = String>,
    ) {
        let (arch, text) = (arch.map(str::to_owned), text.into());
        let (all_bundles, all_symbols) = self.faults.entry(Fault { kind, arch, text }).or_default();
        all_bundles.extend(bundle);
        all_symbols.extend(symbols);
    }
}

fn gap((fault, (bundles, symbols)): (Fault, (BTreeSet<usize>, BTreeSet<String>))) -> Gap {
    let mut message = fault.text;
    if !symbols.is_empty() {
        message = format!("{message}: {}", some_symbols(symbols.iter()));
    }
    if !bundles.is_empty() {
        let noun = if bundles.len() == 1 {
            "bundle"
        } else {
            "bundles"
        };
        let list = some_of(bundles.iter().map(usize::to_string));
        message = format!("{noun} {list}: {message}");
    }
    Gap {
        kind: fault.kind,
        arch: fault.arch,
        bundles,
        symbols,
        message,
    }
}
