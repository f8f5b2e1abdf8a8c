//! Gives each library its own host side of its inline, template and weak device variables.
//!
//! Two libraries that define such a variable each have it in their own code objects. The host linker
//! would merge the symbols that stand for it on the host, and the runtime would then abort (5.2) or
//! know only the first library's instance. So those symbols get the library's ID, and with them the
//! template kernels and the inline host functions that would lead to another library's instance.

use hip_toolchain::Result;
use hip_toolchain::format::bitcode::{Kind, Linkage};
use hip_toolchain::support::{PushAll, SortedSet};

use super::{mangling, markers};
use crate::groups::{Grouping, Program, is_state};
use crate::object::archive::Member;
use crate::object::elf::{self, Comdat, Object};
use crate::session::Session;

/// Edits the library's host objects, if it has such a variable.
pub fn separate(
    session: &Session,
    program: &Program,
    grouping: &Grouping,
    members: &mut Vec<Member>,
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
    let (mut comdats, mut host_variables) = (Vec::new(), SortedSet::new());
    for member in members.iter() {
        let object = Object::parse(&member.bytes)?;
        let defined = object.defined().into_iter();
        private.extend(
            defined
                .filter(|name| device_names.contains(name))
                .map(str::to_owned),
        );
        for comdat in elf::comdats(&member.bytes)? {
            match comdat.has_variable {
                true => host_variables.extend(comdat.defines),
                false => comdats.push(comdat),
            }
        }
    }
    add_users(&mut private, &comdats);
    // A variable that is taken over has one instance, and so keeps one symbol: that of the deepest
    // library, whose units come last.
    let mut taken_over = Vec::new();
    for unit in program.units().filter(|&unit| !program.unit(unit).is_own()) {
        if grouping.values().any(|group| group.owns(unit)) {
            let library = session.libraries[program.unit(unit).library].config;
            let state = program
                .interfaces(unit)
                .flat_map(|interface| interface.state());
            taken_over.push_all(state.map(|symbol| (symbol.name.as_str(), library)));
        }
    }
    // A function with a copy in each library must not keep its state, such as "the variable has been
    // filled", in one host variable for all. The compiler's own variables hold no such state.
    let mut clashes = SortedSet::new();
    for comdat in &comdats {
        for &shared in &comdat.refers_to {
            if host_variables.contains(&shared)
                && !private.contains(shared)
                && !shared.starts_with("__")
                && comdat.defines.iter().any(|name| private.contains(*name))
            {
                for &variable in variables.iter().filter(|it| private.contains(**it)) {
                    if taken_over.iter().all(|(other, _)| *other != variable) {
                        clashes.insert(clash_marker(variable, shared));
                    }
                }
            }
        }
    }
    let suffix_of = |name: &str| {
        private.contains(name).then(|| {
            let found = taken_over.iter().rfind(|(variable, _)| *variable == name);
            let library = found.map_or(&session.config.library, |(_, library)| library);
            library.id().short().to_owned()
        })
    };
    for member in members.iter_mut() {
        let mut object = Object::parse(&member.bytes)?;
        object.add_suffix(&suffix_of, &|_| true);
        member.bytes = object.finish();
    }
    members.push_all(markers::unique(session.config, "instances.o", clashes));
    Ok(())
}

/// Adds the symbols of each COMDAT that defines one of `symbols`, or leads to one.
pub fn add_users(symbols: &mut SortedSet<String>, comdats: &[Comdat]) {
    let mut count = 0;
    while count < symbols.len() {
        count = symbols.len();
        for comdat in comdats {
            let mut names = comdat.defines.iter().chain(&comdat.refers_to);
            if names.any(|name| symbols.contains(*name)) {
                symbols.extend(comdat.defines.iter().map(|&name| name.to_owned()));
            }
        }
    }
}

fn clash_marker(device_variable: &str, host_variable: &str) -> String {
    format!(
        "hip-build: two libraries each have their own device variable `{}`, but their inline \
         functions would share the host variable `{}`; define the device variable in one library, \
         or make those functions `static` [{device_variable} {host_variable}]",
        mangling::short_name(device_variable),
        mangling::short_name(host_variable)
    )
}
