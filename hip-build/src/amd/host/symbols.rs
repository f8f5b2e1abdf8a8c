//! The names that connect a unit's host object, its registration code and its bundle.

use hip_toolchain::format::offload_entries::{Layout, UNIT_SECTION_PREFIX};

/// Clang's name for the bundle. Clang 19 and later add a suffix.
pub const FATBIN: &str = "__hip_fatbin";
/// Clang's name for the variable that holds the runtime's handle of a registered bundle. Clang 19 and
/// later add a suffix.
pub const GPUBIN_HANDLE: &str = "__hip_gpubin_handle";

pub fn bundle(cuid: &str) -> String {
    format!("{FATBIN}_{cuid}")
}

pub fn handle(cuid: &str) -> String {
    format!("{GPUBIN_HANDLE}_{cuid}")
}

/// The section of a unit's offload entries. The name is a C identifier, so that linkers define
/// `__start_` and `__stop_` symbols for it.
pub fn entry_section(cuid: &str) -> String {
    format!("{UNIT_SECTION_PREFIX}{cuid}")
}

/// What a unit's registration object defines. The host object refers to it, so that a linker never
/// takes the one without the other.
pub fn registrar(layout: Layout, cuid: &str) -> String {
    format!("__hip_register_v{}_{cuid}", layout.version())
}
