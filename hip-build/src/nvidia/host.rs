//! Edits the symbols that connect host objects to the object of their device link.
//!
//! When the program starts, each host object calls its own `__cudaRegisterLinkedBinary_ID`, which the
//! link's object defines. The device code is registered once all have called. nvcc's IDs are replaced
//! by CUIDs here, so that libraries do not clash, and so that a dependent crate's link can replace a
//! device library's.

use hip_toolchain::discovery::Cuda;
use hip_toolchain::format::bitcode::{Kind, Linkage};
use hip_toolchain::support::{SortedSet, files, os};
use hip_toolchain::{Error, ErrorKind, Result};

use super::compile::{ALL_ARCHS, Compiled};
use crate::groups::{Group, Program, Unit};
use crate::linking::{self, limited};
use crate::object::archive::{self, Member};
use crate::object::elf::{Binding, Object};
use crate::session::Session;

/// How the name of the function that a host object calls begins.
const REGISTER: &str = "__cudaRegisterLinkedBinary_";
/// How the name of a host object's unlinked device code begins.
const FATBIN_WRAPPER: &str = "__fatbinwrap_";

/// nvcc's ID for an object, if the object needs a device link.
pub fn module_id(object: &Object) -> Option<String> {
    let mut names = object.undefined().into_iter();
    names.find_map(|name| Some(name.strip_prefix(REGISTER)?.to_owned()))
}

/// The host objects of the library, for a build without a device link.
pub fn unlinked_members(compiled: &Compiled) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for unit in compiled.program.own_units() {
        if let Some(code) = &compiled.units[unit].code {
            members.push(Member {
                name: compiled.program.unit(unit).member_name(),
                bytes: code.object.read()?,
            });
        }
    }
    Ok(members)
}

/// See [`limited::separate`].
pub fn separate_limited_files(
    session: &Session,
    program: &Program,
    members: &mut [Member],
) -> Result<()> {
    limited::separate(session, program, members, &|unit, _| {
        let mut kernels = Vec::new();
        if let Some(id) = program.unit_with_cuid(&unit.cuid) {
            for symbol in &program.interface(id, ALL_ARCHS).symbols {
                if symbol.kind == Kind::Kernel {
                    kernels.push(symbol.name.clone());
                }
            }
        }
        Ok(kernels)
    })
}

/// Whether a host link of all the members would find a symbol defined twice.
pub fn has_duplicates(members: &[Member]) -> Result<bool> {
    let mut seen = SortedSet::new();
    for member in members {
        let mut names = Object::parse(&member.bytes)?.strongly_defined().into_iter();
        if !names.all(|name| seen.insert(name)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// nvcc gives each `__device__` function a host function that only exits. Where several files define
/// one, this lets the host link keep any.
pub fn allow_duplicate_functions(program: &Program, members: &mut [Member]) -> Result<()> {
    let (mut seen, mut duplicates) = (SortedSet::new(), SortedSet::new());
    for unit in program.own_units() {
        for symbol in &program.interface(unit, ALL_ARCHS).symbols {
            let is_global = matches!(symbol.linkage, Linkage::Strong | Linkage::Weak);
            if symbol.defined
                && symbol.kind == Kind::Function
                && is_global
                && !seen.insert(&symbol.name)
            {
                duplicates.insert(&symbol.name);
            }
        }
    }
    if duplicates.is_empty() {
        return Ok(());
    }
    for member in members {
        let mut object = Object::parse(&member.bytes)?;
        for name in &duplicates {
            object.hide(name, Binding::Weak);
        }
        member.bytes = object.finish();
    }
    Ok(())
}

/// The group's host objects and the link's object, with the symbols that connect them renamed.
pub fn linked_members(
    session: &Session,
    cuda: &Cuda,
    compiled: &Compiled,
    group: Option<&Group>,
    linked: &[u8],
) -> Result<Vec<Member>> {
    let library_id = session.config.library.id();
    let mut link = Object::parse(linked)?;
    let mut members = Vec::new();
    for &id in group.iter().flat_map(|group| &group.inputs[ALL_ARCHS]) {
        let unit = compiled.program.unit(id);
        let Some(code) = &compiled.units[id].code else {
            continue;
        };
        let bytes = code.object.read()?;
        let mut object = Object::parse(&bytes)?;
        let module_id = module_id(&object).unwrap_or_default();
        let is_copy = !group.is_some_and(|group| group.owns(id));
        let new_id = match is_copy {
            true => format!("{}_{}", unit.cuid, library_id.short()),
            false => unit.cuid.clone(),
        };
        let binding = linking::device_code_binding(session.config);
        replace_id(&mut object, &mut link, &module_id, &new_id, binding);
        if is_copy {
            make_private(&mut object, &new_id);
        }
        if is_copy || unit.is_own() {
            let (name, bytes) = (unit.member_name(), object.finish());
            members.push(Member { name, bytes });
        } else {
            check_same_module_id(session, unit, &module_id)?;
        }
    }
    allow_duplicate_functions(&compiled.program, &mut members)?;
    members.extend(copy_device_runtime(cuda, &mut link, library_id.short())?);
    members.push(Member {
        name: format!("link-{}.o", library_id.short()),
        bytes: link.finish(),
    });
    Ok(members)
}

/// Renames a host object's two symbols on both sides. With a weak `binding`, another link can take
/// the object over from this one.
fn replace_id(object: &mut Object, link: &mut Object, old: &str, new: &str, binding: Binding) {
    for prefix in [REGISTER, FATBIN_WRAPPER] {
        let (old, new) = (format!("{prefix}{old}"), format!("{prefix}{new}"));
        object.rename(&old, &new);
        link.rename(&old, &new);
    }
    link.hide(&format!("{REGISTER}{new}"), binding);
}

/// Renames what a copied object defines, so that the copy can be in one program with the original.
fn make_private(object: &mut Object, suffix: &str) {
    for name in object.strongly_defined() {
        if !name.starts_with(FATBIN_WRAPPER) {
            object.hide(&name, Binding::Strong);
            object.rename(&name, &format!("{name}.{suffix}"));
        }
    }
}

/// A private copy of the objects of CUDA's device runtime that the link has kept. A link with PTX
/// always keeps them.
///
/// The original objects would call only one link's function. The program's other links would then
/// never have all their calls, and never register their code.
fn copy_device_runtime(cuda: &Cuda, link: &mut Object, library_id: &str) -> Result<Vec<Member>> {
    let archive = files::read(cuda.device_runtime())?;
    let mut copies = Vec::new();
    for member in archive::read(&archive)?.unwrap_or_default() {
        let mut object = Object::parse(&member.bytes)?;
        let is_linked = |id: &String| link.defined().contains(&&*format!("{REGISTER}{id}"));
        let Some(module_id) = module_id(&object).filter(is_linked) else {
            continue;
        };
        let new_id = format!("runtime{}_{library_id}", copies.len());
        replace_id(&mut object, link, &module_id, &new_id, Binding::Strong);
        make_private(&mut object, &new_id);
        copies.push(Member {
            name: format!("{new_id}.o"),
            bytes: object.finish(),
        });
    }
    Ok(copies)
}

/// A dependency's host object registers file-local names that have its module ID in them, and those
/// names have to exist in this link. For a file that defines nothing global, nvcc 12.1 makes the ID
/// up anew in each run.
fn check_same_module_id(session: &Session, unit: &Unit, module_id: &str) -> Result<()> {
    let import = session.libraries[unit.library].import;
    let archive = import
        .map(|import| files::read(&import.archive))
        .transpose()?;
    if archive.is_some_and(|bytes| os::find(&bytes, module_id.as_bytes()).is_some()) {
        return Ok(());
    }
    let message = format!(
        "nvcc names the file-local symbols of `{}` anew in each run",
        unit.name
    );
    Err(Error::new(ErrorKind::Link, message)
        .help("give that file a function or variable that is not `static`, or build both crates for the same archs"))
}
