//! Host objects, and the code by which they register their kernels and variables with the runtime.
//!
//! | File | Does |
//! |---|---|
//! | `normalize.rs` | Edits the host objects of every clang and offload driver into one shape |
//! | `registration.rs`, `registration.c` | Adds the registration code that the new offload driver leaves out |
//! | `embed.rs` | Makes the object that holds a bundle |
//! | `symbols.rs` | Names what connects those three |

mod embed;
mod normalize;
mod registration;
mod symbols;

pub use embed::embed;
use hip_toolchain::Result;
use hip_toolchain::discovery::Rocm;
use hip_toolchain::format::offload_entries::Layout;
pub use normalize::normalize;

use super::driver::Pass;
use crate::config::options::Output;
use crate::groups::{self, Constraints, Program};
use crate::ids::UnitId;
use crate::linking::markers;
use crate::object::archive::Member;
use crate::object::elf::Object;
use crate::session::{GroupLayout, Session};

/// The host side of a library, without its bundles.
#[derive(Default)]
pub struct HostCode {
    pub members: Vec<Member>,
    /// Which units register kernels or variables, and what their bundles must hold.
    pub needs: Constraints,
}

/// Turns normalised host objects into archive members, with registration code for those that have none.
pub fn add_registration(
    session: &mut Session,
    rocm: &Rocm,
    pass: &Pass,
    program: &Program,
    objects: Vec<(UnitId, Vec<u8>)>,
) -> Result<HostCode> {
    let config = session.config;
    let mut host = HostCode::default();
    let mut defined = Vec::new();
    let mut templates = Layout::ALL.map(|_| None);
    for (id, mut bytes) in objects {
        let unit = program.unit(id);
        if normalize::needs_bundle(&bytes, &unit.cuid) {
            host.needs.registering.push(id);
            let mut object = Object::parse(&bytes)?;
            defined.push((
                id,
                object.defined().into_iter().map(str::to_owned).collect(),
            ));
            if config.output == Output::DeviceLibrary {
                object.define_marker(&markers::presence_marker(&config.library, &unit.cuid));
                bytes = object.finish();
            }
        }
        if let Some(layout) = normalize::entry_table(&bytes, &unit.cuid) {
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

/// The host side of a build that has no host pass: a module, or more archs for a pack's host objects.
pub fn without_objects(program: &Program, prebuilt: Option<&GroupLayout>) -> HostCode {
    let cuids = prebuilt.iter().flat_map(|layout| &layout.registering);
    let mut host = HostCode::default();
    (host.needs.registering).extend(cuids.filter_map(|cuid| program.unit_with_cuid(cuid)));
    host
}

#[cfg(test)]
mod tests;
