//! The result of link grouping.

use hip_toolchain::support::SortedSet;

use super::graph::Cause;
use crate::ids::{ArchId, GroupId, IdVec, UnitId};

/// The groups, in the order of their first units.
pub type Grouping = IdVec<GroupId, Group>;

/// Units that are linked into one code object for each arch.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// The units that are in no other group, in order. They are the same for every arch, since one
    /// bundle holds all archs. Never empty.
    pub owned: Vec<UnitId>,
    /// What to link: the owned units and the copied ones, in order.
    pub inputs: IdVec<ArchId, Vec<UnitId>>,
    /// Why the group owns more than one unit.
    pub merges: Vec<Merge>,
}

/// Why two units share a group.
#[derive(Clone, Debug)]
pub struct Merge {
    pub units: [UnitId; 2],
    pub cause: Cause,
    pub symbol: Option<String>,
}

impl Group {
    /// The unit after which messages name the group.
    pub fn first(&self) -> UnitId {
        self.owned[0]
    }

    pub fn owns(&self, unit: UnitId) -> bool {
        self.owned.binary_search(&unit).is_ok()
    }

    /// The units that are copied in, for any arch.
    pub fn copies(&self) -> SortedSet<UnitId> {
        let mut copies = self.all_inputs();
        copies.retain(|&unit| !self.owns(unit));
        copies.into_iter().collect()
    }

    /// The inputs of each arch, one arch after another.
    pub fn all_inputs(&self) -> Vec<UnitId> {
        self.inputs.values().as_slice().concat()
    }
}
