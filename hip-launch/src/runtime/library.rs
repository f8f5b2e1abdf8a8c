//! Shared libraries, opened at run time. None is ever closed.

use std::ffi::{CString, c_void};

#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

// SAFETY: the loader's handles are not tied to a thread.
unsafe impl Send for Library {}
// SAFETY: the same.
unsafe impl Sync for Library {}

#[cfg(unix)]
mod system {
    use std::ffi::{c_char, c_int, c_void};

    unsafe extern "C" {
        pub fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
        pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
}

/// hip-build makes no kernels for other systems, so there nothing is found.
#[cfg(not(unix))]
mod system {
    use std::ffi::{c_char, c_int, c_void};

    pub unsafe fn dlopen(_: *const c_char, _: c_int) -> *mut c_void {
        std::ptr::null_mut()
    }

    pub unsafe fn dlsym(_: *mut c_void, _: *const c_char) -> *mut c_void {
        std::ptr::null_mut()
    }
}

impl Library {
    /// All that the program has linked: `RTLD_DEFAULT`.
    pub const LINKED: Self = Self(std::ptr::null_mut());

    pub fn open(name: &str) -> Option<Self> {
        const RTLD_LAZY: i32 = 1;
        let name = CString::new(name).ok()?;
        // SAFETY: only GPU runtimes are opened, and their constructors need nothing of the caller.
        let handle = unsafe { system::dlopen(name.as_ptr(), RTLD_LAZY) };
        (!handle.is_null()).then_some(Self(handle))
    }

    pub fn has(self, name: &str) -> bool {
        // SAFETY: any address is a raw pointer.
        unsafe { self.get::<*mut c_void>(name) }.is_some()
    }

    /// # Safety
    ///
    /// `F` must be the type of a pointer to that symbol.
    pub unsafe fn get<F>(self, name: &str) -> Option<F> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is the loader's, and the name a C string.
        let address = unsafe { system::dlsym(self.0, name.as_ptr()) };
        // SAFETY: the caller vouches for the type.
        (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
    }
}
