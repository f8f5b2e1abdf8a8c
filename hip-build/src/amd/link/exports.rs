//! `export_kernels`: limits a module to some of its kernels.

use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::support::SortedSet;
use hip_toolchain::{Error, ErrorKind, Result, spelling};

use crate::groups::{Interface, Program};
use crate::linking::mangling::{self, has_name};

/// Fails if a name is no kernel on any arch, unless it may be in a file that no arch is built for.
pub fn check_names(program: &Program, wanted: &[String]) -> Result<()> {
    let is_unread = |unit| program.unit(unit).left_out.len() == program.archs().count();
    let mut kernels = SortedSet::new();
    for unit in program.units() {
        for interface in program.interfaces(unit) {
            add_kernels(interface, &mut kernels);
        }
    }
    let is_known = |name: &String| kernels.iter().any(|kernel| has_name(kernel, name));
    match wanted.iter().find(|name| !is_known(name)) {
        Some(unknown) if !program.units().any(is_unread) => Err(unknown_kernel(unknown, &kernels)),
        _ => Ok(()),
    }
}

/// A version script that makes the kernels that are not `wanted` local, so that the optimiser drops
/// them. Returns `None` if all are wanted.
pub fn version_script<'a>(
    interfaces: impl Iterator<Item = &'a Interface>,
    wanted: &[String],
) -> Option<String> {
    let (mut kernels, mut names) = (SortedSet::new(), String::new());
    for interface in interfaces {
        add_kernels(interface, &mut kernels);
    }
    for kernel in &kernels {
        if !wanted.iter().any(|name| has_name(kernel, name)) {
            names += &format!("\"{kernel}\"; ");
        }
    }
    (!names.is_empty()).then(|| format!("{{ local: {names}}};\n"))
}

fn add_kernels<'a>(interface: &'a Interface, kernels: &mut SortedSet<&'a str>) {
    for symbol in &interface.symbols {
        if symbol.defined && symbol.kind == Kind::Kernel {
            kernels.insert(&symbol.name);
        }
    }
}

fn unknown_kernel(unknown: &str, kernels: &SortedSet<&str>) -> Error {
    let names: SortedSet<String> = kernels
        .iter()
        .map(|kernel| mangling::qualified_name(kernel))
        .collect();
    let message = format!("`export_kernels` names `{unknown}`, which is no kernel of this module");
    Error::new(ErrorKind::Config, message).help(match spelling::closest(unknown, &names) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("its kernels are: {}", names.join(", ")),
    })
}
