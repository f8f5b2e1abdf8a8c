//! The parts of glibc that `std` does not offer. The values hold for x86-64 and aarch64.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

pub const ENOENT: c_int = 2;
pub const ENOMEM: c_int = 12;
pub const EINVAL: c_int = 22;
pub const PROT_READ: c_int = 1;
pub const PROT_WRITE: c_int = 2;
pub const MAP_SHARED: c_int = 1;
pub const MAP_NORESERVE: c_int = 0x4000;
pub const MADV_REMOVE: c_int = 9;
pub const MADV_DONTDUMP: c_int = 16;
pub const MFD_CLOEXEC: c_uint = 1;
pub const RTLD_LAZY: c_int = 1;
pub const RTLD_NOLOAD: c_int = 4;
pub const RTLD_NEXT: *mut c_void = usize::MAX as *mut c_void;
pub const FE_DFL_ENV: *const c_void = usize::MAX as *const c_void;
pub const DT_DIR: u8 = 4;
pub const DT_REG: u8 = 8;

/// `struct dirent`, which on 64-bit systems is also `struct dirent64`.
#[repr(C)]
pub struct Dirent {
    pub d_ino: u64,
    pub d_off: i64,
    pub d_reclen: u16,
    pub d_type: u8,
    pub d_name: [u8; 256],
}

unsafe extern "C" {
    pub static stdout: *mut c_void;

    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn atexit(function: extern "C" fn()) -> c_int;
    pub safe fn ldexp(x: f64, exponent: c_int) -> f64;
    pub fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub fn fdopen(descriptor: c_int, mode: *const c_char) -> *mut c_void;
    pub fn fesetenv(environment: *const c_void) -> c_int;
    pub fn fflush(stream: *mut c_void) -> c_int;
    pub fn madvise(address: *mut c_void, size: usize, advice: c_int) -> c_int;
    pub fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    pub fn mmap(
        address: *mut c_void,
        size: usize,
        protection: c_int,
        flags: c_int,
        descriptor: c_int,
        offset: i64,
    ) -> *mut c_void;
}

pub fn set_errno(error: c_int) {
    // SAFETY: the location is this thread's own.
    unsafe { *__errno_location() = error };
}

/// A new file that lies in memory and has no name.
pub fn memory_file() -> std::io::Result<std::fs::File> {
    // SAFETY: the name is a C string.
    match unsafe { memfd_create(c"hip-sim".as_ptr(), MFD_CLOEXEC) } {
        -1 => Err(std::io::Error::last_os_error()),
        // SAFETY: the descriptor is new.
        descriptor => Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(descriptor) }),
    }
}

/// Looks a function up in a library from `dlopen`, or in `RTLD_NEXT`.
///
/// # Safety
/// `F` must be a pointer to a function of that function's type.
pub unsafe fn function<F: Copy>(library: *mut c_void, name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string, and the caller vouches for the type.
    unsafe {
        let address = dlsym(library, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}
