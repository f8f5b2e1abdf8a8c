//! The functions of glibc and libdrm_amdgpu that the preloaded library replaces.
//!
//! They act only on the GPU's device files and its folders in sysfs, and pass all else on. `open`
//! and `ioctl` are variadic in C, which on x86-64 and aarch64 Linux passes integers no differently.
//! Their safety conditions are those of the originals.
#![allow(clippy::missing_safety_doc, missing_docs)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulong, c_void};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex};

use crate::device::{self, lock};
use crate::driver::{self, topology};
use crate::gpu::Isa;
use crate::sys::{self, Dirent};

/// The definition that a function would have had without this library.
macro_rules! next {
    ($name:literal: fn($($parameter:ty),*) -> $result:ty) => {{
        static NEXT: LazyLock<unsafe extern "C" fn($($parameter),*) -> $result> = LazyLock::new(|| {
            // SAFETY: each use of the macro gives the function's type.
            unsafe { sys::function(sys::RTLD_NEXT, $name) }.expect("glibc has the function")
        });
        *NEXT
    }};
}

/// A path as text. It is empty where it is null or no UTF-8, as none of ours is.
unsafe fn text<'a>(path: *const c_char) -> &'a str {
    if path.is_null() {
        return "";
    }
    // SAFETY: glibc's functions take C strings.
    unsafe { CStr::from_ptr(path) }.to_str().unwrap_or_default()
}

/// Opens one of the driver's files, as `open` would. Returns `None` for any other path.
fn open_simulated(path: &str) -> Option<c_int> {
    let holding = |content: &str| -> io::Result<File> {
        let mut file = sys::memory_file()?;
        file.write_all(content.as_bytes())?;
        file.rewind()?;
        Ok(file)
    };
    let opened = if driver::DEVICE_FILES.contains(&path) {
        driver::open()
    } else {
        match topology::look_up(path)? {
            topology::Node::File(content) => holding(content),
            _ => Err(io::Error::from_raw_os_error(sys::ENOENT)),
        }
    };
    Some(opened.map(File::into_raw_fd).unwrap_or_else(|error| {
        sys::set_errno(error.raw_os_error().unwrap_or(sys::EINVAL));
        -1
    }))
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    let next = next!(c"open": fn(*const c_char, c_int, c_uint) -> c_int);
    // SAFETY: the arguments are the caller's.
    unsafe { open_simulated(text(path)).unwrap_or_else(|| next(path, flags, mode)) }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: on 64-bit systems, the two are one function.
    unsafe { open(path, flags, mode) }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void {
    let next = next!(c"fopen": fn(*const c_char, *const c_char) -> *mut c_void);
    // SAFETY: the arguments are the caller's, and the descriptor is new.
    unsafe {
        match open_simulated(text(path)) {
            None => next(path, mode),
            Some(-1) => null_mut(),
            Some(descriptor) => sys::fdopen(descriptor, mode),
        }
    }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn fopen64(path: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: on 64-bit systems, the two are one function.
    unsafe { fopen(path, mode) }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, data: *mut c_void) -> c_int {
    let next = next!(c"ioctl": fn(c_int, c_ulong, *mut c_void) -> c_int);
    // SAFETY: the arguments are the caller's.
    unsafe {
        if !driver::is_device(descriptor) {
            return next(descriptor, request, data);
        }
        driver::ioctl(request, data).map_or_else(
            |error| {
                sys::set_errno(error);
                -1
            },
            |()| 0,
        )
    }
}

/// A folder of the topology that is being read.
struct Listing {
    /// A real stream, of the root folder, so that the functions that we leave alone can take it.
    stream: usize,
    entries: Vec<Dirent>,
    position: usize,
}

static LISTINGS: Mutex<Vec<Listing>> = Mutex::new(Vec::new());

/// Whether any listing was ever opened. Until then `readdir` takes no lock, which in the child of
/// a `fork` might be held for ever.
static HAS_LISTED: std::sync::Once = std::sync::Once::new();

fn dirent(name: &str, is_folder: bool) -> Dirent {
    let mut d_name = [0; 256];
    d_name[..name.len()].copy_from_slice(name.as_bytes());
    Dirent {
        d_ino: 1,
        d_off: 0,
        d_reclen: size_of::<Dirent>() as u16,
        d_type: if is_folder { sys::DT_DIR } else { sys::DT_REG },
        d_name,
    }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn opendir(path: *const c_char) -> *mut c_void {
    let next = next!(c"opendir": fn(*const c_char) -> *mut c_void);
    // SAFETY: both paths are C strings.
    unsafe {
        match topology::look_up(text(path)) {
            None => next(path),
            Some(topology::Node::Folder(names)) => {
                let stream = next(c"/".as_ptr());
                let entries = names.into_iter().map(|(name, folder)| dirent(name, folder));
                HAS_LISTED.call_once(|| {});
                lock(&LISTINGS).push(Listing {
                    stream: stream as usize,
                    entries: entries.collect(),
                    position: 0,
                });
                stream
            }
            Some(_) => {
                sys::set_errno(sys::ENOENT);
                null_mut()
            }
        }
    }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn readdir(stream: *mut c_void) -> *mut Dirent {
    if HAS_LISTED.is_completed() {
        let mut listings = lock(&LISTINGS);
        if let Some(listing) = listings.iter_mut().find(|l| l.stream == stream as usize) {
            listing.position += 1;
            let entry = listing.entries.get_mut(listing.position - 1);
            return entry.map_or(null_mut(), std::ptr::from_mut);
        }
    }
    let next = next!(c"readdir": fn(*mut c_void) -> *mut Dirent);
    // SAFETY: the stream is the caller's.
    unsafe { next(stream) }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn readdir64(stream: *mut c_void) -> *mut Dirent {
    // SAFETY: on 64-bit systems, the two are one function.
    unsafe { readdir(stream) }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn closedir(stream: *mut c_void) -> c_int {
    if HAS_LISTED.is_completed() {
        lock(&LISTINGS).retain(|listing| listing.stream != stream as usize);
    }
    let next = next!(c"closedir": fn(*mut c_void) -> c_int);
    // SAFETY: the stream is the caller's.
    unsafe { next(stream) }
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn amdgpu_device_initialize(
    _descriptor: c_int,
    major_version: *mut u32,
    minor_version: *mut u32,
    handle: *mut *const c_void,
) -> c_int {
    // SAFETY: the caller gives places for all three. Nothing looks behind the handle.
    unsafe {
        (*major_version, *minor_version) = (3, 57);
        *handle = std::ptr::from_ref(device::gpu()).cast();
    }
    0
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn amdgpu_device_deinitialize(_handle: *const c_void) -> c_int {
    0
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn amdgpu_device_get_fd(_handle: *const c_void) -> c_int {
    driver::open().map_or(-1, File::into_raw_fd)
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn amdgpu_get_marketing_name(_handle: *const c_void) -> *const c_char {
    static NAME: LazyLock<CString> = LazyLock::new(|| {
        CString::new(format!("Simulated {}", device::gpu().processor)).unwrap_or_default()
    });
    NAME.as_ptr()
}

/// The start of libdrm's `struct amdgpu_gpu_info`.
#[repr(C)]
pub struct GpuInfo {
    ids: [u32; 3],
    family_id: u32,
    unused: [u32; 14],
    gpu_counter_freq_khz: u32,
}

#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C" fn amdgpu_query_gpu_info(
    _handle: *const c_void,
    info: *mut GpuInfo,
) -> c_int {
    // Without a family that it knows, the runtime's image support crashes as it starts.
    let family_id = match device::gpu().isa {
        isa if isa < Isa::Gfx1010 => 141, // AMDGPU_FAMILY_AI
        isa if isa < Isa::Gfx1100 => 143, // AMDGPU_FAMILY_NV
        isa if isa < Isa::Gfx1200 => 145, // AMDGPU_FAMILY_GC_11_0_0
        _ => 152,                         // AMDGPU_FAMILY_GC_12_0_0
    };
    // SAFETY: the caller gives a place for the whole struct.
    unsafe {
        info.write(GpuInfo {
            ids: [0; 3],
            family_id,
            unused: [0; 14],
            gpu_counter_freq_khz: (device::WALL_CLOCK_HZ / 1000) as u32,
        });
    }
    0
}
