//! Edits the host objects of every clang and offload driver into one shape.
//!
//! Afterwards, a unit that registers anything needs two symbols that are named by its CUID: its
//! bundle, and the handle that all units of that bundle share. `embed` defines them.
//!
//! | Producer | Before the edit |
//! |---|---|
//! | Clang 18 and older | Both names are the same in every file, so two libraries would clash. The handle is defined, link-once |
//! | Clang 19 and later | The names have a hash of the CUID |
//! | The new offload driver | There is no registration code, only a table of entries |

use hip_toolchain::Result;
use hip_toolchain::format::offload_entries::{CLANG_SECTIONS, Layout};
use hip_toolchain::format::rdc_object;
use hip_toolchain::support::os;

use super::registration;
use super::symbols::{self, FATBIN, GPUBIN_HANDLE};
use crate::groups::GPU_USED_EXTERNAL;
use crate::object::elf::{self, Binding, Object};

pub fn normalize(bytes: &[u8], cuid: &str) -> Result<Vec<u8>> {
    let mut object = Object::parse(bytes)?;
    let mut names = Vec::new();
    for name in [object.defined(), object.undefined()].concat() {
        if name.starts_with("__hip_") {
            names.push(name.to_owned());
        }
    }
    for name in &names {
        if name.starts_with(FATBIN) {
            object.rename(name, &symbols::bundle(cuid));
        } else if name.starts_with(GPUBIN_HANDLE) {
            object.undefine(name);
            object.rename(name, &symbols::handle(cuid));
        } else if name.starts_with("__hip_cuid_") {
            // Nothing uses this marker, and two foreign objects may have the same one.
            object.hide(name, Binding::Weak);
        }
    }
    for section in CLANG_SECTIONS {
        let entries = object.section_data(section);
        if let Some(entries) = entries.filter(|entries| !entries.is_empty()) {
            let layout = registration::layout_of(entries)?;
            object.rename_and_retain_section(section, &symbols::entry_section(cuid));
            object.refer_to(&symbols::registrar(layout, cuid));
        }
    }
    // A foreign object still holds its unlinked device code.
    object.drop_sections(rdc_object::is_device_section);
    let mut bytes = object.finish();
    // Up to clang 19, the order of this array differs from run to run. Sorting it only makes the
    // bytes reproducible, and a failure leaves them as they were.
    if contains(&bytes, GPU_USED_EXTERNAL) {
        let _ = elf::sort_addresses(&mut bytes, GPU_USED_EXTERNAL);
    }
    Ok(bytes)
}

/// The layout of a normalised object's entry table, if it has one.
pub fn entry_table(object: &[u8], cuid: &str) -> Option<Layout> {
    (Layout::ALL.into_iter()).find(|&layout| contains(object, &symbols::registrar(layout, cuid)))
}

/// Whether a normalised object registers any kernel or variable.
pub fn needs_bundle(object: &[u8], cuid: &str) -> bool {
    contains(object, &symbols::bundle(cuid)) || entry_table(object, cuid).is_some()
}

/// Searching the bytes is much faster than reading the symbol table in an unoptimised build script.
fn contains(object: &[u8], symbol: &str) -> bool {
    os::find(object, symbol.as_bytes()).is_some()
}
