//! Host objects, and the code by which they register their kernels and variables with the runtime.
//!
//! | File | Does |
//! |---|---|
//! | `normalize.rs` | Edits the host objects of every clang and offload driver into one shape |
//! | `registration.rs`, `registration.c` | Adds the registration code that the new offload driver leaves out |
//! | `embed.rs` | Makes the object that holds a bundle |
//! | `symbols.rs` | Names what connects those three |
//! | `registered.rs` | Reads the names that an object registers |
//! | `builtins.rs` | Adds the compiler's helpers that objects call |

mod builtins;
mod embed;
mod normalize;
mod registered;
mod registration;
mod symbols;

pub use builtins::add_builtins;
pub use embed::embed;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::format::bitcode::Kind;
use hip_toolchain::format::offload_entries::Layout;
use hip_toolchain::support::{CollectVec, PushAll};
use hip_toolchain::{Error, ErrorKind, Result};
pub use normalize::normalize;
pub use registered::{remove_constants, variables};

use super::driver::Pass;
use crate::config::options::Output;
use crate::groups::{self, Constraints, Duplicate, Program};
use crate::ids::UnitId;
use crate::linking::{self, markers};
use crate::object::archive::Member;
use crate::object::elf::{Binding, Object};
use crate::session::{GroupLayout, Session};

/// The host side of a library, without its bundles.
#[derive(Default)]
pub struct HostCode {
    pub members: Vec<Member>,
    /// Which units register kernels or variables, and what their bundles must hold.
    pub needs: Constraints,
    /// The names that each of those units registers, or `None` where they cannot be read.
    pub registered: Vec<(UnitId, Option<Vec<String>>)>,
}

/// Turns normalised host objects into archive members, with registration code for those that have none.
/// `merged` are the variables of which the device link keeps one definition.
pub fn add_registration(
    session: &mut Session,
    rocm: &Rocm,
    pass: &Pass,
    program: &Program,
    merged: &[String],
    objects: Vec<(UnitId, Vec<u8>)>,
) -> Result<HostCode> {
    let config = session.config;
    let mut host = HostCode::default();
    let mut defined = Vec::new();
    let mut templates = [const { None }; Layout::ALL.len()];
    for (id, mut bytes) in objects {
        let unit = program.unit(id);
        if !merged.is_empty() {
            bytes = merge_variables(session, program, merged, &bytes, &unit.cuid)?;
        }
        let table = normalize::entry_table(&bytes, &unit.cuid);
        if !normalize::needs_bundle(&bytes, &unit.cuid) {
            check_no_kernel_is_lost(program, id, &bytes)?;
        } else {
            host.needs.registering.push(id);
            host.registered
                .push((id, registered::names(&bytes, &unit.cuid, table)?));
            let mut object = Object::parse(&bytes)?;
            defined.push((
                id,
                object
                    .defined()
                    .into_iter()
                    .map(str::to_owned)
                    .collect_vec(),
            ));
            if config.output == Output::DeviceLibrary {
                object.define_marker(&markers::presence_marker(&config.library, &unit.cuid));
                bytes = object.finish();
            }
        }
        if let Some(layout) = table {
            let template = match &mut templates[usize::from(layout.version())] {
                Some(known) => known,
                slot => slot.insert(registration::template(session, rocm, pass, layout)?),
            };
            host.members
                .push(registration::member(template, layout, &unit.cuid)?);
        }
        let name = unit.member_name();
        host.members.push(Member { name, bytes });
    }
    if config.library.flags.rdc {
        host.needs.registered_elsewhere = groups::registered_elsewhere(program, &defined);
    }
    Ok(host)
}

/// The names that a normalised object passes to the runtime, or `None` if some cannot be read.
pub fn registered_names(object: &[u8], cuid: &str) -> Result<Option<Vec<String>>> {
    registered::names(object, cuid, normalize::entry_table(object, cuid))
}

/// Gives the host's symbol of each merged variable a name of its own, since runtime 5.2 aborts if one
/// address is registered twice. Fails if the object's code uses one: a write would then reach every
/// file's kernels, and with hipcc only this file's.
fn merge_variables(
    session: &Session,
    program: &Program,
    names: &[String],
    object: &[u8],
    cuid: &str,
) -> Result<Vec<u8>> {
    if let Some(name) = registered::first_used_by_code(object, cuid, names)? {
        let units = linking::units_with(program, &|symbol| symbol.defined && symbol.name == name);
        let symbol = name.to_owned();
        return Err(linking::duplicate(
            session,
            program,
            &Duplicate { symbol, units },
        ));
    }
    let mut object = Object::parse(object)?;
    for name in names {
        object.hide(name, Binding::Strong);
        object.rename(name, &format!("{name}.{cuid}"));
    }
    Ok(object.finish())
}

/// Takes a host object in which no registration was found. That is right for kernels that only a
/// device pass sees. For any other, the compiler must have registered it in a way that is new to us.
fn check_no_kernel_is_lost(program: &Program, unit: UnitId, object: &[u8]) -> Result<()> {
    let mut has_kernel = false;
    for interface in program.interfaces(unit) {
        for symbol in &interface.symbols {
            has_kernel |= symbol.defined && symbol.kind == Kind::Kernel;
        }
    }
    if !has_kernel || !registered::has_launch_stub(object)? {
        return Ok(());
    }
    let message = format!(
        "`{}` has kernels, but its host object registers them in no way that this hip-build knows",
        program.unit(unit).name
    );
    Err(Error::new(ErrorKind::Unsupported, message)
        .help("update hip-build, or choose the other offload driver with `--offload-new-driver` or `--no-offload-new-driver`"))
}

/// The host side of a build that has no host pass: a module, or more archs for a pack's host objects.
pub fn without_objects(program: &Program, prebuilt: Option<&GroupLayout>) -> HostCode {
    let mut host = HostCode::default();
    for cuid in prebuilt.map_or(&[][..], |layout| &layout.registering) {
        host.needs
            .registering
            .push_all(program.unit_with_cuid(cuid));
    }
    host
}

#[cfg(test)]
mod tests;
