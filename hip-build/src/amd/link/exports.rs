//! `export_kernels`: limits a module to some of its kernels.

use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::support::SortedSet;
use hip_toolchain::{Error, ErrorKind, Result, spelling};

use crate::groups::{Interface, Program};
use crate::linking::mangling::{self, has_name};

/// Fails if a name is no kernel on any arch, unless it may be in a file that no arch is built for.
pub fn check_names(program: &Program, wanted: &[String]) -> Result<()> {
    let is_unread = |unit| program.unit(unit).left_out.len() == program.archs().count();
    let kernels = kernels(&mut program.units().flat_map(|unit| program.interfaces(unit)));
    let is_known = |name: &String| kernels.iter().any(|kernel| has_name(kernel, name));
    match wanted.iter().find(|name| !is_known(name)) {
        Some(unknown) if !program.units().any(is_unread) => Err(unknown_kernel(unknown, &kernels)),
        _ => Ok(()),
    }
}

/// A version script that makes the kernels that are not `wanted` local, so that the optimiser drops
/// them. Returns `None` if all are wanted.
pub fn version_script<'a>(
    mut interfaces: impl Iterator<Item = &'a Interface>,
    wanted: &[String],
) -> Option<String> {
    let kernels = kernels(&mut interfaces);
    let unwanted =
        (kernels.iter()).filter(|kernel| !wanted.iter().any(|name| has_name(kernel, name)));
    let names: String = unwanted.map(|kernel| format!("\"{kernel}\"; ")).collect();
    (!names.is_empty()).then(|| format!("{{ local: {names}}};\n"))
}

fn kernels<'a>(interfaces: &mut dyn Iterator<Item = &'a Interface>) -> SortedSet<&'a str> {
    interfaces
        .flat_map(|interface| &interface.symbols)
        .filter(|symbol| symbol.defined && symbol.kind == Kind::Kernel)
        .map(|symbol| symbol.name.as_str())
        .collect()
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
