//! For one arch: which unit depends on which, and which units must not be copied.

use std::collections::HashMap;
use std::fmt;

use hip_toolchain::format::bitcode::{Address, Kind, Linkage, Symbol};
use hip_toolchain::support::CollectVec;

use super::interface::{IN_EVERY_FILE, is_state, is_vtable};
use super::program::Program;
use crate::ids::{ArchId, IdVec, UnitId};

/// Why two units are in one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A variable that can change must exist once.
    State,
    /// Addresses may be compared, so a symbol must have only one.
    AddressTaken,
    IndirectCalls,
    /// Each copy of such a kernel would use the `static` variables of another file.
    KernelWithLocalState,
    /// A copy of the unit would repeat its kernels.
    HasKernels,
    /// A constructor runs when its code object loads, and can prepare anything for any kernel.
    Constructor,
    /// The bounds of a section enclose what all files have put there.
    SectionBounds,
    /// The runtime looks for a kernel or variable in the bundle of the file that registers it.
    Registered,
    /// Unoptimised code does not show whose addresses it takes.
    Unoptimised,
    /// A group lacked a symbol that no symbol table shows it to need, as when assembly names it.
    SplitLinkFailed,
    GroupsOff,
    /// The units share a bundle that host code has been built for.
    ExistingGroup,
    /// Apart, the groups would repeat too much.
    Price,
}

/// A cause, and the symbol that it is about if there is just one.
#[derive(Clone, Copy, Debug)]
pub struct Reason<'a> {
    pub cause: Cause,
    pub symbol: Option<&'a str>,
}

/// One unit's dependency on another.
#[derive(Clone, Copy)]
pub struct Edge<'a> {
    pub target: UnitId,
    pub symbol: Option<&'a str>,
    /// Set if a copy of the target would not do. The target then has an edge back.
    pub tie: Option<Cause>,
}

/// A symbol with more than one strong definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Duplicate {
    pub symbol: String,
    pub units: Vec<UnitId>,
}

#[derive(Clone, Default)]
pub struct Node<'a> {
    pub edges: Vec<Edge<'a>>,
    /// Set if the unit may be in only one code object.
    pub pinned: Option<Reason<'a>>,
}

pub struct Graph<'a> {
    pub nodes: IdVec<UnitId, Node<'a>>,
    pub duplicates: Vec<Duplicate>,
}

/// What all units together say of one global symbol.
#[derive(Default)]
struct Global {
    definers: Vec<UnitId>,
    strong_definers: Vec<UnitId>,
    /// Set if the program may have only one instance of it.
    unique: Option<Cause>,
}

impl<'a> Graph<'a> {
    pub fn new(program: &'a Program, arch: ArchId) -> Self {
        let mut graph = Self {
            nodes: program.per_unit(Node::default()),
            duplicates: Vec::new(),
        };
        let indirect_callers = (program.units())
            .filter(|&unit| program.interface(unit, arch).calls_indirectly)
            .collect_vec();
        // Indices into `globals`, so that each mention of a name is hashed only once.
        let mut index_of: HashMap<&str, usize> = HashMap::new();
        let mut globals: Vec<Global> = Vec::new();
        let mut mentions = Vec::new();
        let mut address_takers = Vec::new();
        for unit in program.units() {
            let interface = program.interface(unit, arch);
            // Unoptimised code seems to take every address, which matters only if something calls one.
            let addresses_count = program.unit(unit).optimised || !indirect_callers.is_empty();
            let has_local_state =
                (interface.state()).any(|symbol| symbol.linkage == Linkage::Local);
            let mut takes_code_address = false;
            for symbol in &interface.symbols {
                let unique = why_unique(symbol, addresses_count, has_local_state);
                takes_code_address |= is_vtable(symbol)
                    || unique == Some(Cause::AddressTaken) && symbol.kind != Kind::Constant;
                if symbol.linkage != Linkage::Local {
                    let index = *index_of.entry(&symbol.name).or_insert(globals.len());
                    if index == globals.len() {
                        globals.push(Global::default());
                    }
                    globals[index].add(unit, symbol, unique);
                    mentions.push((unit, symbol, index));
                } else if let Some(cause) = unique {
                    graph.pin(unit, Some(&symbol.name), cause);
                }
            }
            if takes_code_address {
                address_takers.push(unit);
            }
        }
        for (unit, symbol, index) in mentions {
            graph.resolve(unit, symbol, &globals[index]);
        }
        graph.tie_pointer_users(&address_takers, &indirect_callers);
        graph
    }

    /// Adds the edges for one unit's mention of a global symbol.
    fn resolve(&mut self, unit: UnitId, symbol: &'a Symbol, global: &Global) {
        let Some(&first_definer) = global.definers.first() else {
            return;
        };
        let name = Some(symbol.name.as_str());
        if let (true, Some(cause)) = (symbol.defined, global.unique) {
            self.pin(unit, name, cause);
            // Two libraries may each have their own strong symbol of one name.
            if global.strong_definers.len() < 2 {
                self.tie(unit, first_definer, name, cause);
            }
        }
        if symbol.defined && symbol.linkage == Linkage::Strong {
            if global.strong_definers.len() > 1 && global.strong_definers[0] == unit {
                self.duplicates.push(Duplicate {
                    symbol: symbol.name.clone(),
                    units: global.strong_definers.clone(),
                });
            }
            return;
        }
        let any_definition_will_do =
            symbol.linkage == Linkage::Inline || IN_EVERY_FILE.contains(&symbol.name.as_str());
        let targets = match global.strong_definers.as_slice() {
            [] if symbol.defined && any_definition_will_do => &[],
            [] => &global.definers[..1],
            strong => strong,
        };
        for &target in targets {
            self.add_edge(unit, target, name, None);
        }
    }

    /// A function pointer can travel through the host to any kernel, and a kernel reserves registers
    /// and stack only for the callees in its own code object. So every unit that takes a function's
    /// address stays with every unit that calls through a pointer.
    fn tie_pointer_users(&mut self, takers: &[UnitId], callers: &[UnitId]) {
        let Some(&first) = takers.first() else {
            return;
        };
        for &unit in takers.iter().chain(callers) {
            self.pin(unit, None, Cause::IndirectCalls);
            self.tie(unit, first, None, Cause::IndirectCalls);
        }
    }

    /// Keeps the first reason, unless a later one is a variable: that is what users look for.
    fn pin(&mut self, unit: UnitId, symbol: Option<&'a str>, cause: Cause) {
        let pinned = &mut self.nodes[unit].pinned;
        if pinned.is_none_or(|known| known.cause != Cause::State && cause == Cause::State) {
            let symbol = symbol.filter(|name| !name.is_empty());
            *pinned = Some(Reason { cause, symbol });
        }
    }

    fn tie(&mut self, a: UnitId, b: UnitId, symbol: Option<&'a str>, cause: Cause) {
        self.add_edge(a, b, symbol, Some(cause));
        self.add_edge(b, a, symbol, Some(cause));
    }

    fn add_edge(
        &mut self,
        from: UnitId,
        target: UnitId,
        symbol: Option<&'a str>,
        tie: Option<Cause>,
    ) {
        if from != target {
            self.nodes[from].edges.push(Edge {
                target,
                symbol,
                tie,
            });
        }
    }
}

impl Global {
    fn add(&mut self, unit: UnitId, symbol: &Symbol, unique: Option<Cause>) {
        if symbol.defined {
            self.definers.push(unit);
            if symbol.linkage == Linkage::Strong {
                self.strong_definers.push(unit);
            }
        }
        self.unique = self.unique.or(unique);
    }
}

/// Why the program may have only one instance of a symbol, judging by one unit's mention of it.
fn why_unique(symbol: &Symbol, addresses_count: bool, has_local_state: bool) -> Option<Cause> {
    match symbol.kind {
        _ if is_state(symbol) => Some(Cause::State),
        // Each block has its own instance anyway. Only the definition's size must reach its users.
        Kind::Shared => None,
        Kind::Kernel => (symbol.defined && symbol.linkage == Linkage::Inline && has_local_state)
            .then_some(Cause::KernelWithLocalState),
        _ => {
            (addresses_count && symbol.address == Address::MayMatter).then_some(Cause::AddressTaken)
        }
    }
}

/// The words of `cargo hip explain`.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::State => "device variable",
            Self::AddressTaken => "symbol whose address is taken",
            Self::IndirectCalls => "function pointers or virtual calls",
            Self::KernelWithLocalState => "template kernel in a file with its own state",
            Self::HasKernels => "symbol of a file with kernels",
            Self::Constructor => "device constructor",
            Self::SectionBounds => "start or end of a section",
            Self::Registered => "kernel or variable that only host code names",
            Self::Unoptimised => "unoptimised device code",
            Self::SplitLinkFailed => "smaller groups did not link",
            Self::GroupsOff => "link groups are off",
            Self::ExistingGroup => "link group of a library that is already built",
            Self::Price => "code or tables that would be copied too often",
        })
    }
}
