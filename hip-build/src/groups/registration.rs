//! Finds what one unit's host code registers and only other units' device code defines.
//!
//! That happens where a template kernel is launched under `#ifndef __HIP_DEVICE_COMPILE__`, and
//! instantiated in another file. In one link of the whole program it is harmless.

use std::collections::HashMap;

use hip_toolchain::format::bitcode::{Kind, Linkage};

use super::program::Program;
use crate::ids::UnitId;

/// A kernel or variable that `unit` registers, and that is in `definer`'s device code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration {
    pub unit: UnitId,
    pub definer: UnitId,
    pub symbol: String,
}

/// Takes the global symbols that each host object defines. What an object registers, it also
/// defines under the same name: a kernel's handle, or a variable's shadow.
pub fn registered_elsewhere(
    program: &Program,
    host: &[(UnitId, Vec<String>)],
) -> Vec<Registration> {
    let mut found = Vec::new();
    for arch in program.archs() {
        let mut definers: HashMap<&str, Vec<UnitId>> = HashMap::new();
        for unit in program.units() {
            for symbol in &program.interface(unit, arch).symbols {
                let can_be_registered = matches!(symbol.kind, Kind::Kernel | Kind::HostVisible);
                if can_be_registered && symbol.defined && symbol.linkage != Linkage::Local {
                    definers.entry(&symbol.name).or_default().push(unit);
                }
            }
        }
        for (unit, symbols) in host {
            for symbol in symbols {
                match definers.get(symbol.as_str()) {
                    Some(units) if !units.contains(unit) => found.push(Registration {
                        unit: *unit,
                        definer: units[0],
                        symbol: symbol.clone(),
                    }),
                    _ => {}
                }
            }
        }
    }
    found
}
