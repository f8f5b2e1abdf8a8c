//! Gives the host objects of every clang and driver one shape.
//!
//! Afterwards, a unit that registers anything leaves two symbols undefined, both named by its ID:
//! its bundle, and the handle that the bundle's units share. Clang 15 uses the same two names in all
//! files, so that two libraries would clash; the new offload driver emits a table and no code.

use hip_toolchain::format::rdc_object;
use hip_toolchain::support::os;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::backend::link::USED_BY_HOST;
use crate::format::elf::{
    Binding, Object, {self},
};

const BUNDLE: &str = "__hip_fatbin";
const HANDLE: &str = "__hip_gpubin_handle";

/// The layouts of the new offload driver's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// Up to LLVM 19.
    Unversioned,
    Version1,
}

impl Table {
    pub const ALL: [Self; 2] = [Self::Unversioned, Self::Version1];

    pub fn number(self) -> u8 {
        self as u8
    }

    fn section(self) -> &'static str {
        match self {
            Self::Unversioned => "hip_offloading_entries",
            Self::Version1 => "llvm_offload_entries",
        }
    }

    /// What the unit's registration object defines.
    pub fn registrar(self, unit_id: &str) -> String {
        format!("__hip_register_v{}_{unit_id}", self.number())
    }

    fn check(self, entries: &[u8]) -> Result<()> {
        const MANAGED: u8 = 1;
        let problem = match self {
            Self::Unversioned
                if entries
                    .chunks(32)
                    .any(|entry| entry.get(24).is_some_and(|flags| flags & 7 == MANAGED)) =>
            {
                "this clang's new offload driver cannot register `__managed__` variables"
            }
            Self::Version1
                if !entries
                    .chunks(56)
                    .all(|entry| entry.len() == 56 && entry[8..10] == [1, 0]) =>
            {
                "its table of kernels has a layout that this hip-build does not know"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Unsupported, problem)
            .help("update hip-build and the compiler, or use `--no-offload-new-driver`"))
    }
}

pub fn bundle_symbol(unit_id: &str) -> String {
    format!("{BUNDLE}_{unit_id}")
}

pub fn handle_symbol(unit_id: &str) -> String {
    format!("{HANDLE}_{unit_id}")
}

pub fn table_section(unit_id: &str) -> String {
    format!("hip_entries_{unit_id}")
}

pub fn normalize(bytes: &[u8], unit_id: &str) -> Result<Vec<u8>> {
    let mut object = Object::parse(bytes)?;
    let names: Vec<String> = (object.defined().into_iter().chain(object.undefined()))
        .filter(|name| name.starts_with("__hip_"))
        .map(str::to_owned)
        .collect();
    for name in &names {
        if name.starts_with(BUNDLE) {
            object.rename(name, &bundle_symbol(unit_id));
        } else if name.starts_with(HANDLE) {
            object.undefine(name);
            object.rename(name, &handle_symbol(unit_id));
        } else if name.starts_with("__hip_cuid_") {
            object.hide(name, Binding::Weak);
        }
    }
    for table in Table::ALL {
        if let Some(entries) = object
            .section_data(table.section())
            .filter(|entries| !entries.is_empty())
        {
            table.check(entries)?;
            object.rename_and_retain_section(table.section(), &table_section(unit_id));
            object.refer_to(&table.registrar(unit_id));
        }
    }
    object.drop_sections(rdc_object::is_device_section);
    let mut bytes = object.finish();
    // Up to clang 19, its order differs from run to run.
    if os::find(&bytes, USED_BY_HOST.as_bytes()).is_some() {
        elf::sort_addresses(&mut bytes, USED_BY_HOST)?;
    }
    Ok(bytes)
}

/// The table of a normalised object, if it has one.
pub fn table(object: &[u8], unit_id: &str) -> Option<Table> {
    Table::ALL
        .into_iter()
        .find(|table| os::find(object, table.registrar(unit_id).as_bytes()).is_some())
}

/// Whether a normalised object needs a bundle.
pub fn registers(object: &[u8], unit_id: &str) -> bool {
    os::find(object, bundle_symbol(unit_id).as_bytes()).is_some()
        || table(object, unit_id).is_some()
}
