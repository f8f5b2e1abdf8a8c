//! Puts a bundle into an object that a host linker takes.

use hip_toolchain::format::bundle;
use hip_toolchain::format::elf::{SHF_ALLOC, SHF_WRITE};

use super::symbols;
use crate::object::archive::Member;
use crate::object::elf::{Binding, NewObject};

/// The object that defines the bundle and the shared handle for the units with these CUIDs.
pub fn embed(
    machine: u16,
    binding: &dyn Fn(&str) -> Binding,
    cuids: &[String],
    bundle: &[u8],
) -> Member {
    let mut object = NewObject::new(machine);
    let code = object.section(".hip_fatbin", SHF_ALLOC, bundle::ALIGNMENT, bundle);
    let handle = object.section(".hip_gpubin_handle", SHF_ALLOC | SHF_WRITE, 8, &[0; 8]);
    for cuid in cuids {
        object.define(&symbols::bundle(cuid), code, binding(cuid));
        object.define(&symbols::handle(cuid), handle, binding(cuid));
    }
    Member {
        name: format!("bundle-{}.o", cuids.first().map_or("", String::as_str)),
        bytes: object.finish(),
    }
}
