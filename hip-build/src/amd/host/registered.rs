//! Reads which kernels and variables a host object registers, by their names in device code.

use hip_toolchain::Result;
use hip_toolchain::format::elf::{STT_FUNC, STT_OBJECT};
use hip_toolchain::format::offload_entries::Layout;
use hip_toolchain::support::CollectVec;

use super::symbols;
use crate::object::elf::{Extent, Object, Reader};

/// The old offload driver's function that registers them, and the caller that it is inlined into.
const REGISTERING_FUNCTIONS: [&str; 2] = ["__hip_register_globals", "__hip_module_ctor"];

/// The names that a normalised object passes to the runtime, or `None` if it passes some that
/// cannot be found. `table` is the layout of its entry table, if it has one.
pub fn names(bytes: &[u8], cuid: &str, table: Option<Layout>) -> Result<Option<Vec<String>>> {
    let object = Reader::object(bytes)?;
    let mut names = Vec::new();
    let is_complete = match table {
        Some(layout) => {
            let mut expected = 0;
            for (section, data) in object.sections_named(&symbols::entry_section(cuid)) {
                let strings = object.strings_in(&Extent {
                    section,
                    range: 0..u64::MAX,
                })?;
                for entry in layout.entries(data).iter().filter(|entry| !entry.is_extern) {
                    let offset = entry.name_offset as u64;
                    if let Ok(index) = strings.binary_search_by_key(&offset, |string| string.0) {
                        names.push(strings[index].1.to_owned());
                    }
                    expected += 1;
                }
            }
            names.len() == expected
        }
        None => {
            for (function, extent) in object.definitions(STT_FUNC) {
                if REGISTERING_FUNCTIONS.contains(&function) {
                    for (_, name) in object.strings_in(&extent)? {
                        names.push(name.to_owned());
                    }
                }
            }
            // A file that only uses another's variable registers the bundle and no name.
            let registers_a_name = |callee: &&str| {
                callee.starts_with("__hipRegister") && *callee != "__hipRegisterFatBinary"
            };
            !names.is_empty()
                || !Object::parse(bytes)?
                    .undefined()
                    .iter()
                    .any(registers_a_name)
        }
    };
    Ok(is_complete.then_some(names))
}

/// The first of these global variables that a normalised object refers to other than to register it.
pub fn first_used_by_code<'a>(
    bytes: &[u8],
    cuid: &str,
    variables: &'a [String],
) -> Result<Option<&'a str>> {
    let object = Reader::object(bytes)?;
    let mut registering = object.definitions(STT_FUNC);
    registering.retain(|(name, _)| REGISTERING_FUNCTIONS.contains(name));
    let tables = object.sections_named(&symbols::entry_section(cuid));
    let is_registration = |&(section, offset): &(_, u64)| {
        tables.iter().any(|table| table.0 == section)
            || (registering.iter())
                .any(|(_, it)| it.section == section && it.range.contains(&offset))
    };
    for variable in variables {
        if !object.references_to(variable)?.iter().all(is_registration) {
            return Ok(Some(variable));
        }
    }
    Ok(None)
}

/// The names of all the variables that an object defines.
pub fn variables(bytes: &[u8]) -> Result<Vec<&str>> {
    let definitions = Reader::object(bytes)?.definitions(STT_OBJECT);
    Ok(definitions.into_iter().map(|(name, _)| name).collect_vec())
}

/// Drops the names of `const` variables from `names`. Where rdc adds `.static.HASH` to a name, the
/// host's own symbol is without it.
pub fn remove_constants(bytes: &[u8], names: &mut Vec<&str>) -> Result<()> {
    let object = Reader::object(bytes)?;
    for (variable, extent) in object.definitions(STT_OBJECT) {
        if object.is_read_only(extent.section) {
            names.retain(|name| name.split('.').next() != Some(variable));
        }
    }
    Ok(())
}

/// Whether an object defines the host's side of a kernel, which clang always registers.
pub fn has_launch_stub(bytes: &[u8]) -> Result<bool> {
    let functions = Reader::object(bytes)?.definitions(STT_FUNC);
    Ok(functions
        .iter()
        .any(|(name, _)| name.contains("__device_stub__")))
}
