//! A file's GPU code added up by arch.

use std::collections::{BTreeMap, BTreeSet};

use hip_toolchain::Result;
use serde::Serialize;

use super::compatibility::entry_order;
use crate::binary::code::Format;
use crate::binary::container::Binary;

/// One arch's code of one format, over all bundles.
#[derive(Debug, Serialize)]
pub struct ArchTotal {
    /// The arch, as the entries name it.
    pub arch: String,
    /// The entries' format.
    pub format: Format,
    /// Whether it is input to a device link.
    pub relocatable: bool,
    /// The versions of AMD code objects.
    pub code_object_versions: BTreeSet<u16>,
    /// How many entries there are.
    pub entries: usize,
    /// The number of kernels, if the format's kernels can be read. One that is in two bundles
    /// counts twice.
    pub kernels: Option<usize>,
    /// Their size, uncompressed.
    pub size: usize,
}

/// Returns the totals, with linked code first and each part in the order of arch lists.
pub fn by_arch(binary: &Binary<'_>) -> Result<Vec<ArchTotal>> {
    let mut totals = BTreeMap::new();
    binary.for_each_bundle(|bundle, entries| {
        entries.iter().try_for_each(|entry| {
            entry.with_code(|code| {
                let relocatable = bundle.is_relocatable();
                let key = (relocatable, entry_order(&entry.arch), code.format);
                let total = totals.entry(key).or_insert_with(|| ArchTotal {
                    arch: entry.arch.clone(),
                    format: code.format,
                    relocatable,
                    code_object_versions: BTreeSet::new(),
                    entries: 0,
                    kernels: None,
                    size: 0,
                });
                total.code_object_versions.extend(code.version());
                total.entries += 1;
                total.size += entry.bytes.len();
                if let Some(kernels) = code.kernels()? {
                    *total.kernels.get_or_insert(0) += kernels.len();
                }
                Ok(())
            })
        })
    })?;
    Ok(totals.into_values().collect())
}
