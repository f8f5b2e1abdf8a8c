//! Divides a program into link groups.
//!
//! Each *root*, a unit that the host reaches, starts a group and is *owned* by it. A unit that a
//! group depends on is copied into it if it holds only pure functions. Otherwise the group comes to
//! own that unit too, and merges with any group that owned it before.

use std::collections::VecDeque;

use hip_toolchain::support::SortedSet;

use super::graph::{Cause, Duplicate, Edge, Graph, Reason};
use super::group::{Group, Grouping, Merge};
use super::interface::{Interface, is_section_bound};
use super::price;
use super::program::Program;
use super::registration::Registration;
use crate::ids::{ArchId, GroupId, IdVec, UnitId};

/// How finely a library's own units are divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// As finely as is safe.
    Groups,
    /// Not at all, for this reason.
    Whole(Cause),
    /// Not at all, and with every unit of the other libraries.
    WithLibraries,
    /// Each unit alone, as without relocatable device code. No symbol is resolved in another unit.
    PerFile,
}

/// What a division must respect besides the symbols.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// Units whose host code needs a bundle, even if their device code does not show it.
    pub registering: Vec<UnitId>,
    /// What host code registers although another unit's device code defines it.
    pub registered_elsewhere: Vec<Registration>,
    /// Groups that are already built. A group that owns one unit of such a group owns them all.
    pub existing_groups: Vec<Vec<UnitId>>,
    pub optional_merges: OptionalMerges,
}

/// Which groups may be merged only to lower their [price].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OptionalMerges {
    #[default]
    Any,
    /// For a device library. Only one dependent crate can take over a group with state.
    WithoutState,
    /// For a pack, whose host objects expect its groups.
    None,
}

impl Constraints {
    /// Whether a grouping that was made without knowing the host code meets them all the same.
    pub fn suit(&self, grouping: &Grouping) -> bool {
        let are_together = |a, b| {
            grouping
                .values()
                .any(|group| group.owns(a) && group.owns(b))
        };
        self.registering
            .iter()
            .all(|&unit| are_together(unit, unit))
            && (self.registered_elsewhere.iter()).all(|it| are_together(it.unit, it.definer))
    }
}

/// Fails if a link of the whole program would find a symbol defined twice.
pub fn divide(
    program: &Program,
    strategy: Strategy,
    constraints: &Constraints,
) -> Result<Grouping, Duplicate> {
    let graphs: IdVec<ArchId, Graph> = match strategy {
        Strategy::PerFile => IdVec::default(),
        _ => program
            .archs()
            .map(|arch| Graph::new(program, arch))
            .collect(),
    };
    let is_root = |unit| program.interfaces(unit).any(Interface::has_entry_points);
    let roots: SortedSet<UnitId> = (program.own_units())
        .filter(|&unit| constraints.registering.contains(&unit) || is_root(unit))
        .collect();
    let mut divider = Divider {
        graphs: &graphs,
        roots: &roots,
        pinned: (program.units())
            .map(|unit| graphs.values().find_map(|graph| graph.nodes[unit].pinned))
            .collect(),
        parent: program.per_unit(None),
        to_visit: VecDeque::new(),
        copies: program.per_unit(None),
        merges: Vec::new(),
    };
    roots.iter().for_each(|&root| divider.own(root));
    if let (Some(cause), Some(&first)) = (why_whole(program, strategy), roots.first()) {
        let is_linked =
            |&unit: &UnitId| strategy == Strategy::WithLibraries || program.unit(unit).is_own();
        divider.merge_all(first, program.units().filter(is_linked), cause);
    }
    for registration in &constraints.registered_elsewhere {
        let (cause, symbol) = (Cause::Registered, Some(registration.symbol.as_str()));
        divider.merge(
            registration.unit,
            registration.definer,
            Reason { cause, symbol },
        );
    }
    while let Some(unit) = divider.to_visit.pop_front() {
        divider.follow_edges(unit, program);
        for group in &constraints.existing_groups {
            if group.contains(&unit) {
                divider.merge_all(unit, group.iter().copied(), Cause::ExistingGroup);
            }
        }
    }
    let grouping = divider.groups(program);
    check_duplicates(program, &graphs, &grouping)?;
    Ok(match strategy {
        Strategy::Groups => divider.bound_price(program, grouping, constraints.optional_merges),
        _ => grouping,
    })
}

fn why_whole(program: &Program, strategy: Strategy) -> Option<Cause> {
    match strategy {
        Strategy::Whole(cause) => return Some(cause),
        Strategy::WithLibraries => return Some(Cause::SplitLinkFailed),
        Strategy::PerFile => return None,
        Strategy::Groups => {}
    }
    for unit in program.own_units() {
        for interface in program.interfaces(unit) {
            if interface.has_constructors {
                return Some(Cause::Constructor);
            }
            if interface.symbols.iter().any(is_section_bound) {
                return Some(Cause::SectionBounds);
            }
        }
    }
    None
}

struct Divider<'a> {
    graphs: &'a IdVec<ArchId, Graph<'a>>,
    roots: &'a SortedSet<UnitId>,
    /// Why a unit must not be copied, in any arch.
    pinned: IdVec<UnitId, Option<Reason<'a>>>,
    /// A union-find forest over the owned units. A unit that no group owns has no parent.
    parent: IdVec<UnitId, Option<UnitId>>,
    /// Owned units whose edges are still to be followed.
    to_visit: VecDeque<UnitId>,
    /// For each owned unit, those that it needs copies of.
    copies: IdVec<UnitId, Option<IdVec<ArchId, SortedSet<UnitId>>>>,
    merges: Vec<Merge>,
}

impl<'a> Divider<'a> {
    /// Starts a group for a unit, unless a group owns it already.
    fn own(&mut self, unit: UnitId) {
        if self.parent[unit].is_none() {
            self.parent[unit] = Some(unit);
            self.to_visit.push_back(unit);
        }
    }

    /// The first unit of the group that owns `unit`.
    fn leader(&self, mut unit: UnitId) -> UnitId {
        while let Some(parent) = self.parent[unit].filter(|&parent| parent != unit) {
            unit = parent;
        }
        unit
    }

    fn merge(&mut self, owned: UnitId, other: UnitId, reason: Reason) {
        self.own(other);
        let (a, b) = (self.leader(owned), self.leader(other));
        if a != b {
            self.parent[a.max(b)] = Some(a.min(b));
            self.merges.push(Merge {
                units: [owned, other],
                cause: reason.cause,
                symbol: reason.symbol.map(str::to_owned),
            });
        }
    }

    fn merge_all(&mut self, owned: UnitId, others: impl Iterator<Item = UnitId>, cause: Cause) {
        let symbol = None;
        for other in others {
            self.merge(owned, other, Reason { cause, symbol });
        }
    }

    /// Copies the pure units that an owned unit reaches, and merges with the others.
    fn follow_edges(&mut self, owned: UnitId, program: &Program) {
        let mut copies: IdVec<ArchId, _> = program.archs().map(|_| SortedSet::new()).collect();
        for (arch, graph) in self.graphs.iter() {
            let mut edges = graph.nodes[owned].edges.clone();
            while let Some(edge) = edges.pop() {
                if let Some(reason) = self.why_not_copied(edge) {
                    self.merge(owned, edge.target, reason);
                } else if copies[arch].insert(edge.target) {
                    edges.extend_from_slice(&graph.nodes[edge.target].edges);
                }
            }
        }
        self.copies[owned] = Some(copies);
    }

    fn why_not_copied(&self, edge: Edge<'a>) -> Option<Reason<'a>> {
        let symbol = edge.symbol;
        let because = |cause| Reason { cause, symbol };
        let has_kernels = self
            .roots
            .contains(&edge.target)
            .then_some(Cause::HasKernels);
        (edge.tie.map(because))
            .or(self.pinned[edge.target])
            .or(has_kernels.map(because))
    }

    /// Merges groups in pairs for as long as they cost too much.
    fn bound_price(
        &mut self,
        program: &Program,
        mut grouping: Grouping,
        allowed: OptionalMerges,
    ) -> Grouping {
        loop {
            let may_merge = |group: GroupId| match allowed {
                OptionalMerges::Any => true,
                OptionalMerges::WithoutState => {
                    (grouping[group].owned.iter()).all(|&unit| self.pinned[unit].is_none())
                }
                OptionalMerges::None => false,
            };
            let Some(costly) = price::too_costly(program, &grouping, &may_merge) else {
                return grouping;
            };
            for pair in costly.chunks_exact(2) {
                let units = [pair[0], pair[1]].map(|group| grouping[group].first());
                self.merge_all(units[0], units.into_iter(), Cause::Price);
            }
            let merged = self.groups(program);
            // Two libraries may each have their own symbol of one name, as long as the two never meet.
            if check_duplicates(program, self.graphs, &merged).is_err() {
                return grouping;
            }
            grouping = merged;
        }
    }

    fn groups(&self, program: &Program) -> Grouping {
        let mut by_leader: IdVec<UnitId, Group> =
            program.units().map(|_| Group::default()).collect();
        for unit in program.units() {
            if self.parent[unit].is_some() {
                by_leader[self.leader(unit)].owned.push(unit);
            }
        }
        for merge in &self.merges {
            by_leader[self.leader(merge.units[0])]
                .merges
                .push(merge.clone());
        }
        let mut grouping = Grouping::default();
        for leader in program.units() {
            let mut group = std::mem::take(&mut by_leader[leader]);
            if group.owned.is_empty() {
                continue;
            }
            for arch in program.archs() {
                let mut inputs = SortedSet::new();
                for &unit in &group.owned {
                    inputs.insert(unit);
                    if let Some(copies) = &self.copies[unit] {
                        inputs.extend(copies[arch].iter().copied());
                    }
                }
                group.inputs.push(inputs.into_vec());
            }
            grouping.push(group);
        }
        grouping
    }
}

/// Definitions clash if they meet in one group. Those of the library being built also clash across
/// groups, as they would in one whole link.
fn check_duplicates(
    program: &Program,
    graphs: &IdVec<ArchId, Graph>,
    grouping: &Grouping,
) -> Result<(), Duplicate> {
    for (arch, graph) in graphs.iter() {
        for duplicate in &graph.duplicates {
            let clash_among = |is_among: &dyn Fn(UnitId) -> bool| {
                duplicate
                    .units
                    .iter()
                    .filter(|&&unit| is_among(unit))
                    .count()
                    > 1
            };
            let clash_in = |group: &Group| clash_among(&|unit| group.inputs[arch].contains(&unit));
            if clash_among(&|unit| program.unit(unit).is_own()) || grouping.values().any(clash_in) {
                return Err(duplicate.clone());
            }
        }
    }
    Ok(())
}
