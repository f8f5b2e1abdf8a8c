//! A plug-in with one kernel.

use std::ffi::c_int;

unsafe extern "C" {
    fn launch_stamp(values: *mut u32) -> c_int;
}

/// Runs the plug-in's kernel.
///
/// # Safety
///
/// `values` must have room for one value from each of its threads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_stamp(values: *mut u32) -> c_int {
    // SAFETY: the caller promises what the launcher needs.
    unsafe { launch_stamp(values) }
}
