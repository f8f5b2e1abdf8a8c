//! Checks that the runtime will find, on every arch, each name that host code registers.
//!
//! A missing name is never an error, since clang accepts a kernel that `#if` hides from a device
//! pass. If link groups may be to blame, the library is linked whole. Otherwise there is a warning.
//!
//! The check needs host objects. So it leaves out modules, archs that are added to a pack, and a
//! device library's files in a dependent's bundle.

use hip_toolchain::Result;
use hip_toolchain::format::bitcode::Linkage;
use hip_toolchain::format::elf::STT_OBJECT;
use hip_toolchain::report::FallbackKind;
use hip_toolchain::support::SortedSet;

use super::driver::Commands;
use super::host::{self, HostCode};
use crate::groups::{Grouping, Program};
use crate::ids::{ArchId, UnitId};
use crate::linking::{Image, mangling};
use crate::object::elf::Reader;
use crate::session::Session;

/// The names that one unit registers and that its bundle lacks for one arch.
pub struct Missing<'a> {
    unit: UnitId,
    arch: ArchId,
    names: SortedSet<&'a str>,
}

/// `images` has one image for each group, in order.
pub fn find_missing<'a>(
    commands: &Commands,
    grouping: &Grouping,
    images: &[Image],
    host: &'a HostCode,
) -> Result<Vec<Missing<'a>>> {
    let mut missing = Vec::new();
    if host.registered.is_empty() {
        return Ok(missing);
    }
    for (arch, target) in commands.archs.iter() {
        let mut exports = Vec::new();
        for image in images {
            exports.push(exports_of(image.code_object(&target.target))?);
        }
        for (unit, registered) in &host.registered {
            let group = grouping.values().position(|group| group.owns(*unit));
            let mut names = SortedSet::new();
            for name in registered.iter().flatten() {
                if !group.is_some_and(|group| exports[group].contains(name.as_str())) {
                    names.insert(name.as_str());
                }
            }
            if !names.is_empty() {
                missing.push(Missing {
                    unit: *unit,
                    arch,
                    names,
                });
            }
        }
    }
    Ok(missing)
}

/// A code object's variables and kernels. The runtime finds a kernel by its descriptor, `NAME.kd`.
fn exports_of(code_object: &[u8]) -> Result<SortedSet<&str>> {
    let mut names = SortedSet::new();
    for (name, _) in Reader::shared_object(code_object)?.definitions(STT_OBJECT) {
        names.insert(name.strip_suffix(".kd").unwrap_or(name));
    }
    Ok(names)
}

/// Whether one link of everything might find a name that the groups did not. Reports the reasons.
pub fn needs_whole_link(
    session: &mut Session,
    commands: &Commands,
    program: &Program,
    host: &HostCode,
    missing: &[Missing],
) -> bool {
    let mut is_needed = false;
    for (unit, _) in host.registered.iter().filter(|(_, names)| names.is_none()) {
        let detail =
            "the names that its host object registers are not where clang usually puts them";
        session.fall_back(
            FallbackKind::UnreadRegistration,
            &program.unit(*unit).name,
            detail.to_owned(),
        );
        is_needed = true;
    }
    for Missing { unit, arch, names } in missing {
        for definer in program.units() {
            for symbol in &program.interface(definer, *arch).symbols {
                if symbol.defined
                    && symbol.linkage != Linkage::Local
                    && names.contains(symbol.name.as_str())
                {
                    let detail = format!(
                        "`{}` defines `{}` for {}",
                        program.unit(definer).name,
                        mangling::qualified_name(&symbol.name),
                        commands.archs[*arch].target
                    );
                    session.fall_back(
                        FallbackKind::GroupLostName,
                        &program.unit(*unit).name,
                        detail,
                    );
                    is_needed = true;
                }
            }
        }
    }
    is_needed
}

/// Warns of each missing name, which the runtime would report only when a program uses it.
pub fn warn(
    session: &mut Session,
    commands: &Commands,
    program: &Program,
    host: &HostCode,
    missing: &[Missing],
) -> Result<()> {
    if session.config.library.flags.warnings == Some(false) {
        return Ok(());
    }
    let is_intended = |it: &Missing| program.unit(it.unit).left_out.contains(&it.arch);
    for Missing { unit, names, .. } in missing.iter().filter(|it| !is_intended(it)) {
        // Clang registers a `const __device__` table that a `__host__ __device__` function reads, and
        // folds it away in device code. That is common, and harmless.
        let (mut shown, object) = (names.to_vec(), program.unit(*unit).member_name());
        if let Some(object) = host.members.iter().find(|member| member.name == object) {
            host::remove_constants(&object.bytes, &mut shown)?;
        }
        let Some(first) = shown.first() else {
            continue;
        };
        // The archs that lack the same names give the same line, which is shown once.
        let mut archs = Vec::new();
        for other in missing {
            if other.unit == *unit && other.names == *names && !is_intended(other) {
                archs.push(commands.archs[other.arch].target.to_string());
            }
        }
        let others = match shown.len() - 1 {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        session.warnings.add(&format!(
            "{}: warning: host code registers `{}`{others}, which the device code for {} lacks; \
             any use fails on such a GPU",
            program.unit(*unit).name,
            mangling::qualified_name(first),
            archs.join(", "),
        ));
    }
    Ok(())
}
