//! The host side of a device library that owns one device variable.

use std::ffi::c_int;

unsafe extern "C" {
    /// Runs the library's own kernel, in which each thread adds one to the variable.
    pub fn counter_add_one_each(values: *mut u32) -> c_int;

    /// Copies the variable from the GPU.
    pub safe fn counter_read(total: &mut u32) -> c_int;
}
