//! What only NVIDIA's driver API has.

use std::ffi::{c_char, c_int};

use super::calls::Handle;
use super::library::Library;

pub struct Cuda {
    pub error_text: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int,
    pub current_context: unsafe extern "C" fn(*mut Handle) -> c_int,
    pub set_context: unsafe extern "C" fn(Handle) -> c_int,
    pub primary_context: unsafe extern "C" fn(*mut Handle, c_int) -> c_int,
    attribute: unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int,
}

pub fn open() -> Option<Library> {
    Library::open("libcuda.so.1")
}

impl Cuda {
    pub fn load(library: Library) -> Option<Self> {
        // SAFETY: cuda.h declares them with these types.
        unsafe {
            Some(Self {
                error_text: library.get("cuGetErrorString")?,
                current_context: library.get("cuCtxGetCurrent")?,
                set_context: library.get("cuCtxSetCurrent")?,
                primary_context: library.get("cuDevicePrimaryCtxRetain")?,
                attribute: library.get("cuDeviceGetAttribute")?,
            })
        }
    }

    /// The error is the driver's code.
    pub fn arch(&self, device: c_int) -> Result<String, c_int> {
        const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
        let mut name = "sm_".to_owned();
        for attribute in COMPUTE_CAPABILITY {
            let mut number = 0;
            // SAFETY: it writes one integer.
            match unsafe { (self.attribute)(&mut number, attribute, device) } {
                0 => name += &number.to_string(),
                code => return Err(code),
            }
        }
        Ok(name)
    }
}
