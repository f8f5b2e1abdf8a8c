//! Supplies the host code that a library calls in its device libraries.
//!
//! rustc leaves out a dependency that no Rust code names, and a build script's linker arguments reach
//! only its own package. So the library's archive gets a weak copy of each object that it needs,
//! which the original overrides if it is linked too. An object with constructors cannot be copied,
//! since they would then run twice: the link fails with advice if that object is missing.

use hip_toolchain::Result;
use hip_toolchain::format::elf::SHF_ALLOC;
use hip_toolchain::support::{SortedSet, files};

use crate::config::Config;
use crate::config::library::Library;
use crate::config::options::Output;
use crate::object::archive::{self, Member};
use crate::object::elf::{Binding, NewObject, Object};

const MEMBER_NAME: &str = "presence.o";

/// Adds what an archive needs of its device libraries, and what the users of a device library need.
pub fn complete(config: &Config, members: &mut Vec<Member>) -> Result<()> {
    let mut candidates = Vec::new();
    for device in config.imports.iter().flat_map(|export| &export.device) {
        for member in archive::read(&files::read(&device.archive)?)?.unwrap_or_default() {
            candidates.push((&device.library, member));
        }
    }
    let required = add_copies(&candidates, members);
    let is_device_library = config.output == Output::DeviceLibrary;
    if is_device_library || !required.is_empty() {
        let mut object = NewObject::new(config.target.elf_machine);
        if is_device_library {
            let section = object.section(".rodata", SHF_ALLOC, 1, &[0]);
            object.define(&marker(&config.library), section, Binding::Strong);
        }
        required.iter().for_each(|marker| object.require(marker));
        members.push(Member {
            name: MEMBER_NAME.to_owned(),
            bytes: object.finish(),
        });
    }
    Ok(())
}

fn marker(library: &Library) -> String {
    format!(
        "hip-build: add `use {} as _;` to the crate whose host code calls it [{}]",
        library.package.replace('-', "_"),
        library.id().short()
    )
}

/// Takes from `candidates` as a linker would. Returns the markers of the libraries whose objects are
/// needed and cannot be copied.
fn add_copies(candidates: &[(&Library, Member)], members: &mut Vec<Member>) -> SortedSet<String> {
    let mut required = SortedSet::new();
    let (mut defined, mut needed) = (SortedSet::new(), SortedSet::new());
    let mut read = if candidates.is_empty() {
        members.len()
    } else {
        0
    };
    while read < members.len() {
        for member in &members[read..] {
            // A foreign archive may have members that are no objects.
            if let Ok(object) = Object::parse(&member.bytes) {
                defined.extend(object.defined().into_iter().map(str::to_owned));
                needed.extend(object.undefined().into_iter().map(str::to_owned));
            }
        }
        read = members.len();
        for (library, member) in candidates {
            let Ok(mut object) = Object::parse(&member.bytes) else {
                continue;
            };
            let is_missing = |name: &&str| needed.contains(*name) && !defined.contains(*name);
            if member.name == MEMBER_NAME || !object.defined().iter().any(is_missing) {
                continue;
            }
            defined.extend(object.defined().into_iter().map(str::to_owned));
            // Under the new offload driver, another object has the constructor that registers kernels.
            let is_registered = |name: &&str| name.starts_with("__hip_register_");
            if object.has_constructors() || object.undefined().iter().any(is_registered) {
                required.insert(marker(library));
            } else {
                object.weaken();
                members.push(Member {
                    name: format!("weak-{}", member.name),
                    bytes: object.finish(),
                });
            }
        }
    }
    required
}
