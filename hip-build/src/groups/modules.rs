//! Gives each source a link group of its own, with copies of the units that it needs.

use std::collections::HashMap;

use hip_toolchain::format::bitcode::{Kind, Linkage};
use hip_toolchain::support::{PushAll, SortedSet};

use super::graph::Duplicate;
use super::group::{Group, Grouping};
use super::program::Program;
use crate::ids::{ArchId, IdVec, UnitId};

/// Why a source cannot be a module of its own.
#[derive(Debug, PartialEq, Eq)]
pub enum Conflict {
    /// It needs a symbol that several units define, or two units that have a kernel of one name.
    Duplicate(Duplicate),
    /// It needs another source, which has a variable that would then exist twice.
    State {
        user: UnitId,
        definer: UnitId,
        variable: String,
    },
}

type Definers<'a> = HashMap<&'a str, Vec<(UnitId, Linkage)>>;

/// With `resolves` off, as without relocatable device code, no source gets anything from another.
pub fn one_for_each_source(program: &Program, resolves: bool) -> Result<Grouping, Conflict> {
    let for_arch = |arch| match resolves {
        true => definers(program, arch),
        false => Definers::new(),
    };
    let definers: IdVec<ArchId, Definers> = program.archs().map(for_arch).collect();
    let mut grouping = Grouping::default();
    for root in program.own_units() {
        if program.unit(root).source.is_none() {
            continue;
        }
        let (mut group, mut owned) = (Group::default(), SortedSet::from_iter([root]));
        for arch in program.archs() {
            let inputs = needed_by(root, program, arch, &definers[arch])?;
            for &unit in inputs.iter().filter(|&&unit| unit != root) {
                match program.interface(unit, arch).state().next() {
                    None => {}
                    // What follows decides by function whether a library's variables are used.
                    Some(_) if !program.unit(unit).is_own() => _ = owned.insert(unit),
                    Some(variable) => {
                        return Err(Conflict::State {
                            user: root,
                            definer: unit,
                            variable: variable.name.clone(),
                        });
                    }
                }
            }
            check_kernels_differ(&inputs, program, arch)?;
            group.inputs.push(inputs.into_vec());
        }
        group.owned = owned.into_vec();
        grouping.push(group);
    }
    Ok(grouping)
}

/// Whether any unit needs a symbol of another. If none does, the program has no use for relocatable
/// device code.
pub fn resolves_across_units(program: &Program) -> bool {
    program.archs().any(|arch| {
        let definers = definers(program, arch);
        program.units().any(|unit| {
            let mut symbols = program.interface(unit, arch).symbols.iter();
            symbols.any(|symbol| !symbol.defined && definers.contains_key(symbol.name.as_str()))
        })
    })
}

/// A unit is copied into a module with its kernels.
fn check_kernels_differ(units: &[UnitId], program: &Program, arch: ArchId) -> Result<(), Conflict> {
    let mut definers: HashMap<&str, usize> = HashMap::new();
    for (index, &unit) in units.iter().enumerate() {
        for symbol in &program.interface(unit, arch).symbols {
            if symbol.defined && symbol.kind == Kind::Kernel && symbol.linkage == Linkage::Strong {
                if let Some(first) = definers.insert(&symbol.name, index) {
                    let (symbol, units) = (symbol.name.clone(), vec![units[first], unit]);
                    return Err(Conflict::Duplicate(Duplicate { symbol, units }));
                }
            }
        }
    }
    Ok(())
}

fn definers(program: &Program, arch: ArchId) -> Definers<'_> {
    let mut definers = Definers::new();
    for unit in program.units() {
        for symbol in &program.interface(unit, arch).symbols {
            if symbol.defined && symbol.linkage != Linkage::Local {
                let known = definers.entry(&symbol.name).or_default();
                known.push((unit, symbol.linkage));
            }
        }
    }
    definers
}

/// `root` and the units that a linker would take from an archive of all others.
fn needed_by(
    root: UnitId,
    program: &Program,
    arch: ArchId,
    definers: &Definers,
) -> Result<SortedSet<UnitId>, Conflict> {
    let (mut needed, mut to_visit) = (SortedSet::from_iter([root]), vec![root]);
    while let Some(unit) = to_visit.pop() {
        for symbol in &program.interface(unit, arch).symbols {
            let Some(all) = (definers.get(symbol.name.as_str())).filter(|_| !symbol.defined) else {
                continue;
            };
            if all.iter().any(|(definer, _)| needed.contains(definer)) {
                continue;
            }
            let mut strong = Vec::new();
            for &(definer, linkage) in all {
                strong.push_all((linkage == Linkage::Strong).then_some(definer));
            }
            if strong.len() > 1 {
                let (symbol, units) = (symbol.name.clone(), strong);
                return Err(Conflict::Duplicate(Duplicate { symbol, units }));
            }
            let definer = strong.pop().unwrap_or(all[0].0);
            needed.insert(definer);
            to_visit.push(definer);
        }
    }
    Ok(needed)
}
