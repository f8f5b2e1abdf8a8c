//! Gives a file that `only_archs` limits its own host side of its template kernels.
//!
//! The host linker keeps one symbol for an instance of a template, and the runtime looks for that
//! kernel in the first bundle that registered it. If that were a limited file's bundle, other files
//! would lose the kernel on the archs that this one is left out of.

use hip_toolchain::Result;
use hip_toolchain::support::SortedSet;

use super::instances;
use crate::groups::{Program, Unit};
use crate::object::archive::Member;
use crate::object::elf::{self, Object};
use crate::session::Session;

/// Returns the names of the kernels in a unit's host object.
type KernelsOf<'a> = &'a dyn Fn(&Unit, &[u8]) -> Result<Vec<String>>;

pub fn separate(
    session: &Session,
    program: &Program,
    members: &mut [Member],
    kernels_of: KernelsOf,
) -> Result<()> {
    for unit in program.own_units().map(|id| program.unit(id)) {
        let library = &session.config.library;
        let is_limited = |source| library.filters_of(source).next().is_some();
        let name = unit.member_name();
        let position = members.iter().position(|member| member.name == name);
        let Some(index) = position.filter(|_| session.source_of(unit).is_some_and(is_limited))
        else {
            continue;
        };
        let bytes = &members[index].bytes;
        let mut comdats = elf::comdats(bytes)?;
        comdats.retain(|comdat| !comdat.has_variable);
        let mut kernels = kernels_of(unit, bytes)?;
        kernels.retain(|name| comdats.iter().any(|it| it.defines.contains(&name.as_str())));
        let mut private = SortedSet::from_iter(kernels);
        if private.is_empty() {
            continue;
        }
        instances::add_users(&mut private, &comdats);
        // An explicit instantiation may be what another file links against.
        let (mut needed, mut supplied) = (SortedSet::new(), SortedSet::new());
        for other in members.iter().filter(|other| other.name != name) {
            let object = Object::parse(&other.bytes)?;
            needed.extend(object.undefined().into_iter().map(str::to_owned));
            supplied.extend(object.defined().into_iter().map(str::to_owned));
        }
        let mut object = Object::parse(bytes)?;
        object.add_suffix(
            &|name| private.contains(name).then(|| unit.cuid.clone()),
            &|name| needed.contains(name) && !supplied.contains(name),
        );
        members[index].bytes = object.finish();
    }
    Ok(())
}
