//! A library after its device link and before bundling: the form that a prebuilt pack stores.

use std::collections::{BTreeMap, BTreeSet};

use hip_toolchain::support::digest::Digest;

use crate::backend::Residents;
use crate::format::archive::Member;

/// Host objects, and code objects that are still apart, so that any subset of archs can be bundled.
#[derive(Clone, Debug, Default)]
pub struct Linked {
    pub members: Vec<Member>,
    pub images: Vec<Image>,
    pub residents: Residents,
    /// The compiler's version line.
    pub compiler: String,
    /// For each party, the lists of stored fact sets that its compiles rest on.
    pub input_sets: Vec<BTreeSet<Vec<Digest>>>,
    /// The system folders whose headers are the user's choice, not the toolchain's.
    pub vendor_folders: BTreeSet<String>,
}

/// One link group's device code.
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// The group's first file, for people.
    pub name: String,
    /// The IDs of the units whose host code registers it.
    pub units: Vec<String>,
    /// A code object for each arch.
    pub code: BTreeMap<String, Vec<u8>>,
}
