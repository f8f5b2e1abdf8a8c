//! Divides a program into link groups.
//!
//! A unit with kernels, state or any other identity *lives* in exactly one group. A unit of pure
//! functions is copied into each group that calls it. Units that need the same resident merge.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::report;

use super::graph::{Duplicate, Graph, Identity, Need};
use super::{Constraints, Division, Program};

/// Units that are linked into one code object for each arch.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// The units that live here, in order.
    pub residents: Vec<usize>,
    /// For each arch, those and the units that are copied in.
    pub inputs: Vec<Vec<usize>>,
    pub merges: Vec<report::Merge>,
}

/// The groups, in the order of their first residents.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub groups: Vec<Group>,
}

struct Divider<'a> {
    program: &'a Program,
    graphs: Vec<Graph<'a>>,
    /// Residents are the same for every arch, since a bundle has all archs.
    identity: Vec<Option<Identity<'a>>>,
    is_root: Vec<bool>,
    /// A union-find forest over the residents.
    parent: Vec<Option<usize>>,
    to_visit: VecDeque<usize>,
    /// By resident, then by arch.
    copies: BTreeMap<usize, Vec<BTreeSet<usize>>>,
    merges: Vec<(usize, report::Merge)>,
}

pub fn divide(
    program: &Program,
    division: Division,
    constraints: &Constraints,
) -> Result<Plan, Duplicate> {
    let count = program.units.len();
    let graphs: Vec<Graph> = match division {
        Division::Files => Vec::new(),
        _ => program
            .interfaces
            .iter()
            .map(|interfaces| Graph::new(&program.units, interfaces))
            .collect(),
    };
    let own = || (0..count).filter(|&unit| program.units[unit].is_own());
    let of_unit = |unit: usize| {
        program
            .interfaces
            .iter()
            .map(move |interfaces| &interfaces[unit])
    };
    let mut is_root = vec![false; count];
    for unit in own() {
        let mut symbols = of_unit(unit).flat_map(|interface| &interface.symbols);
        is_root[unit] = symbols.any(|symbol| {
            symbol.defined && matches!(symbol.kind, Kind::Kernel | Kind::HostVisible)
        });
    }
    constraints
        .registering
        .iter()
        .for_each(|&unit| is_root[unit] = true);
    let mut divider = Divider {
        program,
        identity: (0..count)
            .map(|unit| graphs.iter().find_map(|graph| graph.identity[unit]))
            .collect(),
        graphs,
        is_root,
        parent: vec![None; count],
        to_visit: VecDeque::new(),
        copies: BTreeMap::new(),
        merges: Vec::new(),
    };

    // A constructor runs when its code object loads, and can prepare anything for any kernel.
    let has_constructors = own()
        .flat_map(of_unit)
        .any(|interface| interface.has_constructors);
    let whole_because = match division {
        Division::Whole => Some("link groups are off"),
        Division::Groups if has_constructors => Some("device constructor"),
        Division::Groups | Division::Files => None,
    };
    let roots: Vec<usize> = own().filter(|&unit| divider.is_root[unit]).collect();
    roots.iter().for_each(|&root| divider.settle(root));
    if let (Some(cause), Some(&first)) = (whole_because, roots.first()) {
        own().for_each(|unit| {
            divider.merge(
                first,
                unit,
                Identity {
                    symbol: None,
                    cause,
                },
            )
        });
    }
    while let Some(resident) = divider.to_visit.pop_front() {
        divider.follow_needs(resident);
        divider.take_inseparable(resident, &constraints.inseparable);
    }
    divider.finish()
}

impl<'a> Divider<'a> {
    fn settle(&mut self, unit: usize) {
        if self.parent[unit].is_none() {
            self.parent[unit] = Some(unit);
            self.to_visit.push_back(unit);
        }
    }

    fn leader(&self, mut unit: usize) -> usize {
        while let Some(parent) = self.parent[unit].filter(|&parent| parent != unit) {
            unit = parent;
        }
        unit
    }

    fn merge(&mut self, resident: usize, other: usize, why: Identity) {
        self.settle(other);
        let (a, b) = (self.leader(resident), self.leader(other));
        if a != b {
            self.parent[a.max(b)] = Some(a.min(b));
            let merge = report::Merge {
                files: [resident, other].map(|unit| self.program.units[unit].name.clone()),
                symbol: why.symbol.map(str::to_owned),
                cause: why.cause.to_owned(),
            };
            self.merges.push((resident, merge));
        }
    }

    /// Copies the pure units that a resident reaches, and merges with the others.
    fn follow_needs(&mut self, resident: usize) {
        let mut copies = vec![BTreeSet::new(); self.program.interfaces.len()];
        for (arch, copies) in copies.iter_mut().enumerate().take(self.graphs.len()) {
            let mut needs = self.graphs[arch].needs[resident].clone();
            while let Some(need) = needs.pop() {
                match self.why_not_copied(need) {
                    Some(why) => self.merge(resident, need.unit, why),
                    None if copies.insert(need.unit) => {
                        needs.extend(&self.graphs[arch].needs[need.unit])
                    }
                    None => {}
                }
            }
        }
        self.copies.insert(resident, copies);
    }

    fn why_not_copied(&self, need: Need<'a>) -> Option<Identity<'a>> {
        let symbol = need.symbol;
        let has_kernels = self.is_root[need.unit].then_some(Identity {
            symbol,
            cause: "symbol of a file with kernels",
        });
        (need.cause.map(|cause| Identity { symbol, cause }))
            .or(self.identity[need.unit])
            .or(has_kernels)
    }

    fn take_inseparable(&mut self, resident: usize, inseparable: &[Vec<usize>]) {
        for members in inseparable
            .iter()
            .filter(|members| members.contains(&resident))
        {
            for &member in members {
                let cause = "link group of a library that is already built";
                self.merge(
                    resident,
                    member,
                    Identity {
                        symbol: None,
                        cause,
                    },
                );
            }
        }
    }

    fn finish(mut self) -> Result<Plan, Duplicate> {
        let mut by_leader: BTreeMap<usize, Group> = BTreeMap::new();
        for (&resident, copies) in &self.copies {
            let group = by_leader.entry(self.leader(resident)).or_default();
            group.residents.push(resident);
            group.inputs.resize(copies.len(), Vec::new());
            for (inputs, copies) in group.inputs.iter_mut().zip(copies) {
                inputs.push(resident);
                inputs.extend(copies);
            }
        }
        for (resident, merge) in std::mem::take(&mut self.merges) {
            by_leader
                .entry(self.leader(resident))
                .or_default()
                .merges
                .push(merge);
        }
        let mut groups: Vec<Group> = by_leader.into_values().collect();
        for inputs in groups.iter_mut().flat_map(|group| &mut group.inputs) {
            inputs.sort_unstable();
            inputs.dedup();
        }
        self.check_duplicates(&groups)?;
        Ok(Plan { groups })
    }

    /// A library's own files clash even in different groups, as they would in one whole link.
    fn check_duplicates(&self, groups: &[Group]) -> Result<(), Duplicate> {
        for (arch, graph) in self.graphs.iter().enumerate() {
            for duplicate in &graph.duplicates {
                let clash = |is_in: &dyn Fn(usize) -> bool| {
                    duplicate.units.iter().filter(|&&unit| is_in(unit)).count() > 1
                };
                if clash(&|unit| self.program.units[unit].is_own())
                    || groups
                        .iter()
                        .any(|group| clash(&|unit| group.inputs[arch].contains(&unit)))
                {
                    return Err(duplicate.clone());
                }
            }
        }
        Ok(())
    }
}

impl Plan {
    pub fn houses(&self, unit: usize) -> bool {
        self.groups
            .iter()
            .any(|group| group.residents.contains(&unit))
    }

    /// The IDs of each group's residents.
    pub fn resident_ids(&self, program: &Program) -> Vec<Vec<String>> {
        let ids = |group: &Group| {
            group
                .residents
                .iter()
                .map(|&unit| program.units[unit].id.clone())
                .collect()
        };
        self.groups.iter().map(ids).collect()
    }

    pub fn describe(&self, program: &Program) -> Vec<report::Group> {
        let name = |unit: &usize| program.units[*unit].name.clone();
        let describe = |group: &Group| report::Group {
            files: group.residents.iter().map(name).collect(),
            copies: group.copies().iter().map(name).collect(),
            merges: group.merges.clone(),
        };
        self.groups.iter().map(describe).collect()
    }
}

impl Group {
    /// The units that are copied in, for any arch.
    pub fn copies(&self) -> BTreeSet<usize> {
        let inputs = self.inputs.iter().flatten().copied();
        inputs
            .filter(|unit| self.residents.binary_search(unit).is_err())
            .collect()
    }
}
