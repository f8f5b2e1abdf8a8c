//! What the compiles of a build hand to its links.

use hip_toolchain::support::SortedSet;

use crate::engine::cache::Blob;
use crate::groups::Program;
use crate::ids::{ArchId, IdVec, UnitId};

/// The device code of all units, not yet linked.
pub struct DeviceCode {
    pub program: Program,
    pub units: IdVec<UnitId, UnitCode>,
    /// The `__constant__` variables that several own units define alike, of which the link keeps one.
    pub merged: SortedSet<String>,
}

pub struct UnitCode {
    /// Where the unit is left out, this is a stand-in's.
    pub bitcode: IdVec<ArchId, Blob>,
}
