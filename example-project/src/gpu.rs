//! The GPU, its errors, and the device code that this program holds.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{fmt, slice};

#[repr(C)]
struct Kernel {
    name: *const c_char,
    address: *const c_void,
}

unsafe extern "C" {
    safe fn gpu_error_text(error: c_int) -> *const c_char;
    fn gpu_name(name: *mut c_char, size: usize) -> c_int;
    safe fn gpu_kernels(count: &mut usize) -> *const Kernel;
}

/// An error of the HIP runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(c_int);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: HIP returns a static string for any value.
        let text = unsafe { CStr::from_ptr(gpu_error_text(self.0)) };
        write!(f, "HIP error {}: {}", self.0, text.to_string_lossy())
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: c_int) -> Result<(), Error> {
    if status == 0 {
        Ok(())
    } else {
        Err(Error(status))
    }
}

/// The name of the first GPU, or why there is none.
pub fn name() -> Result<String, Error> {
    let mut name: [c_char; 256] = [0; 256];
    // SAFETY: it writes at most `size` bytes, the last of them a NUL.
    unsafe {
        check(gpu_name(name.as_mut_ptr(), name.len()))?;
        Ok(CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned())
    }
}

/// The kernels in this program.
pub fn kernels() -> Vec<String> {
    let mut count = 0;
    let table = gpu_kernels(&mut count);
    // SAFETY: the table is static, has `count` entries, and its names are string literals.
    unsafe {
        let name = |kernel: &Kernel| CStr::from_ptr(kernel.name).to_string_lossy().into_owned();
        slice::from_raw_parts(table, count)
            .iter()
            .map(name)
            .collect()
    }
}

/// Prints what the program holds and which GPU it found. Returns whether it found one.
pub fn introduce() -> bool {
    // hip-build sets these two variables for the crate whose build script calls it.
    println!("platform: {}", env!("HIP_BUILD_PLATFORM"));
    println!("archs:    {}", env!("HIP_BUILD_ARCHS").replace(',', ", "));
    println!("kernels:  {}", kernels().join(", "));
    let found = name();
    match &found {
        Ok(name) => println!("GPU:      {name}\n"),
        Err(error) => println!("GPU:      none, so no kernel will run ({error})\n"),
    }
    found.is_ok()
}
