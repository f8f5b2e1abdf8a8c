//! The input of link grouping: units, and the symbols that each has for each arch.

use hip_toolchain::format::bitcode::Symbol;

use super::interface::Interface;
use crate::ids::{ArchId, FlagSetId, IdVec, Ids, LibraryId, UnitId};

/// A source file or a foreign object: what has one host object, and device code for each arch.
#[derive(Clone, Debug)]
pub struct Unit {
    /// Clang's compilation unit ID. It is unique in a program and the same in every checkout, so
    /// symbols, exports and packs refer to the unit by it.
    pub cuid: String,
    /// For messages.
    pub name: String,
    pub library: LibraryId,
    pub flag_set: FlagSetId,
    /// Its index among the library's sources. A foreign object has none.
    pub source: Option<usize>,
    /// The archs that `only_archs` leaves it out of. It has no symbols there.
    pub left_out: Vec<ArchId>,
    /// Whether the optimiser has marked the symbols whose addresses the unit never takes.
    pub optimised: bool,
}

impl Unit {
    /// Whether it belongs to the library being built.
    pub fn is_own(&self) -> bool {
        self.library == LibraryId::OWN
    }

    /// The name of its host object in the archive, which linkers show in their errors.
    pub fn member_name(&self) -> String {
        let file = self.name.rsplit('/').next().unwrap_or_default();
        let stem = file.split('.').next().unwrap_or_default();
        format!("{stem}-{}.o", self.cuid)
    }
}

/// The units of a library and of the device libraries that it can link with.
pub struct Program {
    arch_count: usize,
    units: IdVec<UnitId, (Unit, IdVec<ArchId, Interface>)>,
}

impl Program {
    pub fn new(arch_count: usize) -> Self {
        Self {
            arch_count,
            units: IdVec::default(),
        }
    }

    pub fn add(&mut self, unit: Unit, interfaces: IdVec<ArchId, Interface>) -> UnitId {
        assert_eq!(interfaces.len(), self.arch_count);
        self.units.push((unit, interfaces))
    }

    pub fn replace(&mut self, unit: UnitId, arch: ArchId, interface: Interface) {
        self.units[unit].1[arch] = interface;
    }

    pub fn archs(&self) -> Ids<ArchId> {
        Ids::up_to(self.arch_count)
    }

    pub fn units(&self) -> Ids<UnitId> {
        self.units.ids()
    }

    /// The units of the library being built.
    pub fn own_units(&self) -> impl Iterator<Item = UnitId> {
        self.units().filter(|&unit| self.unit(unit).is_own())
    }

    pub fn unit(&self, unit: UnitId) -> &Unit {
        &self.units[unit].0
    }

    pub fn unit_with_cuid(&self, cuid: &str) -> Option<UnitId> {
        self.units().find(|&unit| self.unit(unit).cuid == cuid)
    }

    pub fn interface(&self, unit: UnitId, arch: ArchId) -> &Interface {
        &self.units[unit].1[arch]
    }

    /// A unit's interfaces for all archs.
    pub fn interfaces(&self, unit: UnitId) -> impl Iterator<Item = &Interface> {
        self.units[unit].1.values()
    }

    /// Whether a unit has a symbol that `matches`, for any arch.
    pub fn has_symbol(&self, unit: UnitId, matches: &dyn Fn(&Symbol) -> bool) -> bool {
        (self.interfaces(unit)).any(|interface| interface.symbols.iter().any(matches))
    }

    /// A table with the same value for each unit.
    pub(super) fn per_unit<T: Clone>(&self, value: T) -> IdVec<UnitId, T> {
        self.units().map(|_| value.clone()).collect()
    }
}
