//! Which unit needs which, and which units must not be copied, for one arch.

use std::collections::HashMap;

use hip_toolchain::format::bitcode::{Address, Kind, Linkage, Symbol};

use super::Unit;
use super::interface::{Interface, is_state, is_vtable};

/// Why a unit may be in only one code object.
#[derive(Clone, Copy, Debug)]
pub struct Identity<'a> {
    pub symbol: Option<&'a str>,
    pub cause: &'static str,
}

/// One unit's need of another.
#[derive(Clone, Copy)]
pub struct Need<'a> {
    pub unit: usize,
    pub symbol: Option<&'a str>,
    /// Set where the need is mutual, because the two hold the same thing.
    pub cause: Option<&'static str>,
}

/// A symbol with more than one strong definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Duplicate {
    pub symbol: String,
    pub units: Vec<usize>,
}

/// All lists are indexed by unit.
pub struct Graph<'a> {
    pub needs: Vec<Vec<Need<'a>>>,
    pub identity: Vec<Option<Identity<'a>>>,
    pub duplicates: Vec<Duplicate>,
}

const STATE: &str = "device variable";
const ADDRESS: &str = "symbol whose address is taken";
const POINTERS: &str = "function pointers or virtual calls";
const STATEFUL_KERNEL: &str = "template kernel in a file with its own state";

/// All the units' mentions of one global name.
#[derive(Default)]
struct Name {
    definers: Vec<usize>,
    strong_definers: Vec<usize>,
    cause: Option<&'static str>,
}

impl<'a> Graph<'a> {
    pub fn new(units: &[Unit], interfaces: &'a [Interface]) -> Self {
        let mut graph = Self {
            needs: vec![Vec::new(); units.len()],
            identity: vec![None; units.len()],
            duplicates: Vec::new(),
        };
        // In unoptimised code every address looks taken, which matters only if something calls one.
        let any_indirect_call = interfaces
            .iter()
            .any(|interface| interface.calls_indirectly);
        let mut names: Vec<Name> = Vec::new();
        let mut index_of: HashMap<&str, usize> = HashMap::new();
        let mut mentions = Vec::new();
        let mut address_takers = Vec::new();
        for (unit, interface) in interfaces.iter().enumerate() {
            let addresses_count = units[unit].optimised || any_indirect_call;
            let has_local_state = interface
                .state()
                .any(|symbol| symbol.linkage == Linkage::Local);
            let mut takes_code_address = false;
            for symbol in &interface.symbols {
                let cause = identity_cause(symbol, addresses_count, has_local_state);
                takes_code_address |=
                    is_vtable(symbol) || cause == Some(ADDRESS) && symbol.kind != Kind::Constant;
                if symbol.linkage == Linkage::Local {
                    cause
                        .into_iter()
                        .for_each(|cause| graph.pin(unit, Some(&symbol.name), cause));
                    continue;
                }
                let index = *index_of.entry(&symbol.name).or_insert(names.len());
                if index == names.len() {
                    names.push(Name::default());
                }
                names[index].add(unit, symbol, cause);
                mentions.push((unit, symbol, index));
            }
            if takes_code_address {
                address_takers.push(unit);
            }
        }
        for (unit, symbol, index) in mentions {
            graph.connect(unit, symbol, &names[index]);
        }
        graph.tie_pointer_users(&address_takers, interfaces);
        graph
    }

    fn connect(&mut self, unit: usize, symbol: &'a Symbol, name: &Name) {
        let Some(&first) = name.definers.first() else {
            return;
        };
        let text = Some(symbol.name.as_str());
        if let (true, Some(cause)) = (symbol.defined, name.cause) {
            self.pin(unit, text, cause);
            // Two libraries may each have their own strong symbol of one name.
            if name.strong_definers.len() < 2 {
                self.tie(unit, first, text, cause);
            }
        }
        if symbol.defined && symbol.linkage == Linkage::Strong {
            if name.strong_definers.len() > 1 && name.strong_definers[0] == unit {
                self.duplicates.push(Duplicate {
                    symbol: symbol.name.clone(),
                    units: name.strong_definers.clone(),
                });
            }
            return;
        }
        // Clang's own headers give every file the same weak `__assert_fail` and its kin.
        let is_interchangeable = symbol.linkage == Linkage::Inline || symbol.name.starts_with("__");
        let providers = match name.strong_definers.as_slice() {
            [] if symbol.defined && is_interchangeable => &[],
            [] => &name.definers[..1],
            strong => strong,
        };
        for &provider in providers {
            if provider != unit {
                self.needs[unit].push(Need {
                    unit: provider,
                    symbol: text,
                    cause: None,
                });
            }
        }
    }

    /// A pointer can travel through the host to any kernel, and a kernel reserves registers and
    /// stack only for the callees in its own code object. So all takers and callers stay together.
    fn tie_pointer_users(&mut self, takers: &[usize], interfaces: &[Interface]) {
        let Some(&first) = takers.first() else {
            return;
        };
        let callers = (0..interfaces.len()).filter(|&unit| interfaces[unit].calls_indirectly);
        for unit in takers.iter().copied().chain(callers) {
            self.pin(unit, None, POINTERS);
            self.tie(unit, first, None, POINTERS);
        }
    }

    fn pin(&mut self, unit: usize, symbol: Option<&'a str>, cause: &'static str) {
        // State is the reason that users will look for.
        if self.identity[unit].is_none_or(|known| known.cause != STATE && cause == STATE) {
            let symbol = symbol.filter(|name| !name.is_empty());
            self.identity[unit] = Some(Identity { symbol, cause });
        }
    }

    fn tie(&mut self, a: usize, b: usize, symbol: Option<&'a str>, cause: &'static str) {
        let cause = Some(cause);
        if a != b {
            self.needs[a].push(Need {
                unit: b,
                symbol,
                cause,
            });
            self.needs[b].push(Need {
                unit: a,
                symbol,
                cause,
            });
        }
    }
}

impl Name {
    fn add(&mut self, unit: usize, symbol: &Symbol, cause: Option<&'static str>) {
        if symbol.defined {
            self.definers.push(unit);
            if symbol.linkage == Linkage::Strong {
                self.strong_definers.push(unit);
            }
        }
        self.cause = self.cause.or(cause);
    }
}

/// Why there must be only one of a symbol, going by one mention of it.
fn identity_cause(
    symbol: &Symbol,
    addresses_count: bool,
    has_local_state: bool,
) -> Option<&'static str> {
    match symbol.kind {
        _ if is_state(symbol) => Some(STATE),
        // Copies of such a kernel would each use the state of another file.
        Kind::Kernel => (symbol.defined && symbol.linkage == Linkage::Inline && has_local_state)
            .then_some(STATEFUL_KERNEL),
        _ => (addresses_count && symbol.address == Address::MayMatter).then_some(ADDRESS),
    }
}
