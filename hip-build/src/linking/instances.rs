//! Gives each library its own host side of its inline, template and weak device variables.
//!
//! Two libraries that define such a variable each have it in their own code objects. The host linker
//! would merge the symbols that stand for it on the host, and the runtime would then abort (5.2) or
//! know only the first library's instance. So those symbols get the library's ID, and with them the
//! template kernels and the inline host functions that would lead to another library's instance.

use hip_toolchain::Result;
use hip_toolchain::format::bitcode::{Kind, Linkage};
use hip_toolchain::support::SortedSet;

use crate::groups::{Grouping, Program, is_state};
use crate::object::archive::Member;
use crate::object::elf::{self, Object};
use crate::session::Session;

/// Edits the library's host objects, if it has such a variable.
pub fn separate(
    session: &Session,
    program: &Program,
    grouping: &Grouping,
    members: &mut [Member],
) -> Result<()> {
    let (mut variables, mut kernels) = (SortedSet::new(), Vec::new());
    for interface in program
        .own_units()
        .flat_map(|unit| program.interfaces(unit))
    {
        for symbol in interface.symbols.iter().filter(|symbol| symbol.defined) {
            match symbol.linkage {
                Linkage::Local | Linkage::Strong => {}
                _ if is_state(symbol) => drop(variables.insert(symbol.name.as_str())),
                _ if symbol.kind == Kind::Kernel => kernels.push(symbol.name.as_str()),
                _ => {}
            }
        }
    }
    // A managed variable lives in host memory, which the runtime shares between all that register it.
    let is_managed = |name: &str| {
        name.ends_with(".managed") || variables.contains(&format!("{name}.managed").as_str())
    };
    let mut device_names: SortedSet<&str> =
        (variables.iter().copied().filter(|name| !is_managed(name))).collect();
    if device_names.is_empty() || !session.config.library.flags.rdc {
        return Ok(());
    }
    device_names.extend(kernels);

    let mut private = SortedSet::new();
    let mut comdats = Vec::new();
    for member in members.iter() {
        let object = Object::parse(&member.bytes)?;
        let defined = object.defined().into_iter();
        private.extend(
            defined
                .filter(|name| device_names.contains(name))
                .map(str::to_owned),
        );
        comdats.push(elf::read_only_comdats(&member.bytes)?);
    }
    let mut count = 0;
    while count < private.len() {
        count = private.len();
        for comdat in comdats.iter().flatten() {
            let mut names = comdat.defines.iter().chain(&comdat.refers_to);
            if names.any(|name| private.contains(*name)) {
                private.extend(comdat.defines.iter().map(|&name| name.to_owned()));
            }
        }
    }
    // A variable that is taken over has one instance, and so keeps one symbol: that of the deepest
    // library, whose units come last.
    let mut taken_over = Vec::new();
    for unit in program.units().filter(|&unit| !program.unit(unit).is_own()) {
        if grouping.values().any(|group| group.owns(unit)) {
            let library = session.libraries[program.unit(unit).library].config;
            let state = program
                .interfaces(unit)
                .flat_map(|interface| interface.state());
            taken_over.extend(state.map(|symbol| (symbol.name.as_str(), library)));
        }
    }
    let suffix_of = |name: &str| {
        private.contains(name).then(|| {
            let found = taken_over.iter().rfind(|(variable, _)| *variable == name);
            let library = found.map_or(&session.config.library, |(_, library)| library);
            library.id().short().to_owned()
        })
    };
    for member in members {
        let mut object = Object::parse(&member.bytes)?;
        object.add_suffix(&suffix_of);
        member.bytes = object.finish();
    }
    Ok(())
}
