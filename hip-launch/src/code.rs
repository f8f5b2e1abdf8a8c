//! A library or a module, and how its kernels and variables are found on a GPU.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use crate::arch::Archs;
use crate::device::Device;
use crate::error::{Error, ErrorKind};
use crate::launch::Dim3;
use crate::runtime::{self, Handle, Platform, error_with_text};

/// Gives a module's bytes the alignment of its code objects.
#[repr(C, align(4096))]
pub struct Aligned<T: ?Sized>(pub T);

/// One output of hip-build.
pub struct Code {
    platform: Platform,
    pub(crate) form: Form,
}

pub(crate) enum Form {
    Linked(Archs, LinkedCalls),
    /// Its bytes, and its handle on each device that has loaded it.
    Module(&'static [u8], Mutex<Vec<(usize, usize)>>),
}

/// A linked library's kernels are known only to the runtime that it was linked with, which for
/// NVIDIA is usually a static library.
#[derive(Clone, Copy)]
pub(crate) struct LinkedCalls([*const u8; 3]);

// SAFETY: the pointers are to functions.
unsafe impl Sync for LinkedCalls {}

impl Code {
    /// # Safety
    ///
    /// `calls` must be `hipLaunchKernel`, `hipGetSymbolAddress` and `hipGetErrorString`, or CUDA's.
    pub const unsafe fn linked(platform: Platform, archs: Archs, calls: [*const u8; 3]) -> Self {
        let form = Form::Linked(archs, LinkedCalls(calls));
        Self { platform, form }
    }

    /// # Safety
    ///
    /// `bytes` must be a module that hip-build has made, or empty.
    pub const unsafe fn module(platform: Platform, bytes: &'static [u8]) -> Self {
        let form = Form::Module(bytes, Mutex::new(Vec::new()));
        Self { platform, form }
    }

    /// See `announce!`.
    pub fn announce(&self) {
        let registered = match self.form {
            Form::Linked(archs, _) if self.platform == Platform::Amd => Some(archs),
            _ => None,
        };
        runtime::announce(self.platform, registered.filter(|it| !it.built.is_empty()));
    }
}

impl LinkedCalls {
    /// # Safety
    ///
    /// As for `hipLaunchKernel`.
    pub unsafe fn launch(
        self,
        kernel: *const u8,
        sizes: (Dim3, Dim3, u32),
        arguments: *mut Handle,
        stream: Handle,
    ) -> c_int {
        type Launch =
            unsafe extern "C" fn(*const u8, Dim3, Dim3, *mut Handle, usize, Handle) -> c_int;
        let (grid, block, shared) = sizes;
        // SAFETY: the maker of the `Code` vouches for the function, and the caller for the rest.
        unsafe {
            transmute::<*const u8, Launch>(self.0[0])(
                kernel,
                grid,
                block,
                arguments,
                shared as usize,
                stream,
            )
        }
    }

    fn address(self, found: &mut Handle, variable: *const u8) -> c_int {
        type Address = unsafe extern "C" fn(*mut Handle, *const u8) -> c_int;
        // SAFETY: the maker of the `Code` vouches for the function, which only looks `variable` up.
        unsafe { transmute::<*const u8, Address>(self.0[1])(found, variable) }
    }

    pub fn error(self, code: c_int, action: &str) -> Error {
        type Text = unsafe extern "C" fn(c_int) -> *const c_char;
        // SAFETY: the maker of the `Code` vouches for the function, which gives a static string.
        unsafe { error_with_text(code, action, transmute::<*const u8, Text>(self.0[2])(code)) }
    }
}

/// A kernel or a variable.
pub struct Symbol {
    /// Its name in C++.
    pub name: &'static str,
    /// The library or module that has it.
    pub code: &'static Code,
    /// Those of its file.
    pub archs: Archs,
    /// Its name in device code.
    pub mangled: &'static str,
    /// Returns what stands for it in a library's host code.
    pub host: fn() -> *const u8,
}

impl Symbol {
    /// Fails where the runtime might abort. NVIDIA's never does, and only it knows what PTX can serve.
    pub(crate) fn check_gpu(&self, device: Device) -> Result<(), Error> {
        let may_run = match device.runtime.platform() {
            platform if platform != self.code.platform => false,
            Platform::Amd => self.archs.serve(device.arch()),
            Platform::Nvidia => !self.archs.built.is_empty(),
        };
        may_run.then_some(()).ok_or_else(|| self.mismatch(device))
    }

    /// Names both archs if `error` is for lack of code.
    pub(crate) fn explain(&self, error: Error, device: Device) -> Error {
        const INVALID_SYMBOL: i32 = 13;
        let is_missing = error.is_about_missing_code() || error.code() == Some(INVALID_SYMBOL);
        let has_arch = self
            .archs
            .built
            .iter()
            .any(|it| it.split('+').next() == Some(device.arch()));
        match self.code.platform {
            Platform::Nvidia if is_missing && !has_arch => self.mismatch(device),
            _ => error,
        }
    }

    /// For a kernel of a module.
    pub(crate) fn function(&self, device: Device) -> Result<Handle, Error> {
        let (mut function, name) = (null_mut(), CString::new(self.mangled).unwrap_or_default());
        self.in_module(device, &mut |module| {
            // SAFETY: the module is loaded, and it writes one handle.
            unsafe { (device.runtime.calls.module_function)(&mut function, module, name.as_ptr()) }
        })?;
        Ok(function)
    }

    /// A variable's address on the device. `size` is that of its Rust type.
    pub(crate) fn address(&self, device: Device, size: usize) -> Result<*mut c_void, Error> {
        self.check_gpu(device)?;
        let (mut address, mut actual) = (null_mut(), size);
        if let Form::Linked(_, calls) = self.code.form {
            return device.runtime.on_device(device.index, || {
                match calls.address(&mut address, (self.host)()) {
                    0 => Ok(address),
                    code => {
                        Err(self
                            .explain(calls.error(code, &format!("find `{}`", self.name)), device))
                    }
                }
            });
        }
        let name = CString::new(self.mangled).unwrap_or_default();
        self.in_module(device, &mut |module| {
            // SAFETY: the module is loaded, and it writes an address and a size.
            unsafe {
                (device.runtime.calls.module_variable)(
                    &mut address,
                    &mut actual,
                    module,
                    name.as_ptr(),
                )
            }
        })?;
        if actual < size {
            let message = format!(
                "`{}` has {actual} bytes on the GPU, and {size} in Rust",
                self.name
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(address)
    }

    /// Loads the module if need be, and has `find` look this symbol up in it.
    fn in_module(
        &self,
        device: Device,
        find: &mut dyn FnMut(Handle) -> c_int,
    ) -> Result<(), Error> {
        let Form::Module(bytes @ [_, ..], loaded) = &self.code.form else {
            return Err(self.mismatch(device));
        };
        let mut loaded = loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let known = loaded.iter().find(|it| it.0 == device.index);
        let mut module = known.map_or(null_mut(), |it| it.1 as Handle);
        if module.is_null() {
            let action = format!("load the module of `{}`", self.name);
            // SAFETY: the bytes are a module, and stay for good.
            (device.call(&action, |it| unsafe {
                (it.calls.load_module)(&mut module, bytes.as_ptr().cast())
            }))
            .map_err(|error| self.explain(error, device))?;
            loaded.push((device.index, module as usize));
        }
        (device.call(&format!("find `{}`", self.name), |_| find(module)))
            .map_err(|error| self.explain(error, device))
    }

    fn mismatch(&self, device: Device) -> Error {
        self.archs
            .mismatch(&format!("`{}`", self.name), device.arch())
    }
}
