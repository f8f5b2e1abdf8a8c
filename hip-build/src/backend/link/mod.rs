//! Decides which files' device code is linked together.

mod claims;
mod errors;
mod graph;
mod groups;
mod interface;

pub use claims::{Claims, presence_marker};
pub use errors::explain_undefined;
pub use groups::{Group, Plan};
use hip_toolchain::Result;
pub use interface::{Interface, USED_BY_HOST};

use super::Session;

/// A source file or a foreign object: what has one host object and one module for each arch.
#[derive(Clone, Debug)]
pub struct Unit {
    pub id: String,
    /// For people.
    pub name: String,
    /// Its library's index in [`Session::parties`].
    pub party: usize,
    /// Whether the optimiser has marked the functions whose addresses are never taken.
    pub optimised: bool,
}

impl Unit {
    pub fn is_own(&self) -> bool {
        self.party == 0
    }

    /// The name of its host object in the archive, which linkers show in their errors.
    pub fn member_name(&self) -> String {
        let file = self.name.rsplit('/').next().unwrap_or_default();
        format!(
            "{}-{}.o",
            file.split('.').next().unwrap_or_default(),
            self.id
        )
    }
}

/// All the device code that a library could link with.
pub struct Program {
    pub units: Vec<Unit>,
    /// By arch, then by unit.
    pub interfaces: Vec<Vec<Interface>>,
}

/// How finely a library's own files are divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Division {
    /// As finely as is safe.
    Groups,
    /// Not at all.
    Whole,
    /// Each file alone, blind to the others.
    Files,
}

/// What the division must respect besides the symbols.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// Units that need a bundle even if their device code does not show it.
    pub registering: Vec<usize>,
    /// Groups that exist already: whoever needs the state of one member takes them all.
    pub inseparable: Vec<Vec<usize>>,
}

impl Program {
    /// Divides the program, keeping the groups of imported libraries and `settled` (unit IDs) whole.
    pub fn plan(
        &self,
        session: &Session,
        division: Division,
        registering: &[usize],
        settled: &[Vec<String>],
    ) -> Result<Plan> {
        let imported = session
            .parties
            .iter()
            .filter_map(|party| party.import)
            .flat_map(|import| &import.groups);
        let index_of = |id: &String| self.units.iter().position(|unit| unit.id == *id);
        let constraints = Constraints {
            registering: registering.to_vec(),
            inseparable: imported
                .chain(settled)
                .map(|ids| ids.iter().filter_map(index_of).collect())
                .collect(),
        };
        groups::divide(self, division, &constraints)
            .map_err(|duplicate| errors::duplicate(session, self, &duplicate))
    }
}

#[cfg(test)]
mod tests;
