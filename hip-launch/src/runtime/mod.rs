//! Chooses and loads the vendor's runtime, and keeps track of the current device.

mod calls;
mod cuda;
mod hip;
mod library;

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use calls::Calls;
pub use calls::Handle;

use crate::arch::Archs;
use crate::error::{Error, ErrorKind};

/// A GPU vendor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// Through `libamdhip64`.
    Amd,
    /// Through `libcuda`.
    Nvidia,
}

/// The vendor of each set of bindings in the program, and for a linked library its archs.
static ANNOUNCED: Mutex<Vec<(Platform, Option<Archs>)>> = Mutex::new(Vec::new());

pub fn announce(platform: Platform, linked: Option<Archs>) {
    (ANNOUNCED.lock().unwrap_or_else(PoisonError::into_inner)).push((platform, linked));
}

/// A runtime that sees at least one GPU.
pub struct Runtime {
    pub calls: Calls,
    vendor: Vendor,
    pub gpus: Vec<Gpu>,
}

enum Vendor {
    Hip(hip::Hip),
    Cuda(cuda::Cuda),
}

pub struct Gpu {
    pub arch: String,
    /// The address of NVIDIA's primary context. Making it takes time and memory, so that waits for a use.
    context: OnceLock<usize>,
}

impl Runtime {
    pub fn get() -> Result<&'static Self, Error> {
        static CHOSEN: OnceLock<Result<Runtime, Error>> = OnceLock::new();
        CHOSEN
            .get_or_init(Self::choose)
            .as_ref()
            .map_err(Error::clone)
    }

    /// Of the vendors that the program has kernels for, takes the first with a GPU.
    fn choose() -> Result<Self, Error> {
        let announced = ANNOUNCED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let linked = Vec::from_iter(announced.iter().filter_map(|it| it.1));
        let has = |platform| announced.iter().any(|it| it.0 == platform);
        match (has(Platform::Amd), has(Platform::Nvidia)) {
            (true, false) => Self::start(Platform::Amd, &linked),
            (false, true) => Self::start(Platform::Nvidia, &[]),
            _ => Self::start(Platform::Amd, &linked).or_else(|amd| {
                let is_installed = amd.kind() != ErrorKind::NoRuntime;
                Self::start(Platform::Nvidia, &[]).map_err(|nvidia| match nvidia.kind() {
                    kind if is_installed || kind == ErrorKind::NoRuntime => amd,
                    _ => nvidia,
                })
            }),
        }
    }

    fn start(platform: Platform, linked: &[Archs]) -> Result<Self, Error> {
        let (name, library) = match platform {
            Platform::Amd => ("the HIP runtime, libamdhip64,", hip::open()),
            Platform::Nvidia => ("NVIDIA's driver, libcuda,", cuda::open()),
        };
        let unusable = |why: &str| Error::new(ErrorKind::NoRuntime, format!("{name} {why}"));
        let library = library.ok_or_else(|| unusable("could not be loaded"))?;
        let calls = Calls::load(library, platform == Platform::Amd)
            .map_err(|function| unusable(&format!("has no `{function}`")))?;
        let vendor = match platform {
            Platform::Amd => {
                hip::check_before_first_call(library, linked)?;
                hip::Hip::load(library).map(Vendor::Hip)
            }
            Platform::Nvidia => cuda::Cuda::load(library).map(Vendor::Cuda),
        };
        let (vendor, gpus) = (vendor.ok_or_else(|| unusable("is too old"))?, Vec::new());
        let (mut runtime, mut count) = (
            Self {
                calls,
                vendor,
                gpus,
            },
            0,
        );
        // SAFETY: the one pointer is to an integer. HIP starts with any call, and without a GPU its
        // `hipInit` gives a less telling error.
        let code = unsafe {
            match if platform == Platform::Amd {
                0
            } else {
                (runtime.calls.init)(0)
            } {
                0 => (runtime.calls.device_count)(&mut count),
                code => code,
            }
        };
        runtime.check(code, "find a GPU")?;
        for device in 0..count {
            let arch = match &runtime.vendor {
                Vendor::Hip(hip) => hip.arch(device),
                Vendor::Cuda(cuda) => cuda.arch(device),
            };
            let arch = arch.map_err(|code| runtime.error(code, "read a GPU's arch"))?;
            let context = OnceLock::new();
            runtime.gpus.push(Gpu { arch, context });
        }
        match count {
            0 => Err(Error::new(
                ErrorKind::NoDevice,
                format!("{name} sees no GPU"),
            )),
            _ => Ok(runtime),
        }
    }

    pub fn platform(&self) -> Platform {
        match self.vendor {
            Vendor::Hip(_) => Platform::Amd,
            Vendor::Cuda(_) => Platform::Nvidia,
        }
    }

    /// Turns the result of one of [`Self::calls`] into ours. `action` follows "cannot".
    pub fn check(&self, code: c_int, action: &str) -> Result<(), Error> {
        match code {
            0 => Ok(()),
            _ => Err(self.error(code, action)),
        }
    }

    pub fn error(&self, code: c_int, action: &str) -> Error {
        let mut text = std::ptr::null();
        // SAFETY: both take any number, and give null or a static string.
        unsafe {
            match &self.vendor {
                Vendor::Hip(hip) => text = (hip.error_text)(code),
                Vendor::Cuda(cuda) => _ = (cuda.error_text)(code, &mut text),
            }
            error_with_text(code, action, text)
        }
    }

    /// This thread's device, which is the first until something sets another.
    pub fn current_device(&self) -> Result<usize, Error> {
        const INVALID_CONTEXT: c_int = 201;
        let mut device = 0;
        // SAFETY: it writes one integer.
        match unsafe { (self.calls.current_device)(&mut device) } {
            0 => Ok(device as usize),
            INVALID_CONTEXT => Ok(0),
            code => Err(self.error(code, "find the current GPU")),
        }
    }

    /// `device` is an index of [`Self::gpus`].
    pub fn set_device(&self, device: usize) -> Result<(), Error> {
        // SAFETY: a primary context that has been retained stays valid.
        let code = unsafe {
            match &self.vendor {
                Vendor::Hip(hip) => (hip.set_device)(device as c_int),
                Vendor::Cuda(cuda) => (cuda.set_context)(self.primary_context(cuda, device)?),
            }
        };
        self.check(code, "select a GPU")
    }

    /// Runs `work` with that device as the current one, and then restores what was current.
    pub fn on_device<T>(
        &self,
        device: usize,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Vendor::Cuda(cuda) = &self.vendor else {
            let before = self.current_device()?;
            if before == device {
                return work();
            }
            let result = self.set_device(device).and_then(|()| work());
            return self.set_device(before).and(result);
        };
        let mut before = null_mut();
        // SAFETY: it writes one handle.
        let code = unsafe { (cuda.current_context)(&mut before) };
        self.check(code, "find the current GPU")?;
        if before == self.primary_context(cuda, device)? {
            return work();
        }
        let result = self.set_device(device).and_then(|()| work());
        // A thread that had none keeps the first device's, which is its default anyway.
        if !before.is_null() || device != 0 {
            // SAFETY: it was this thread's context a moment ago.
            unsafe { (cuda.set_context)(before) };
        }
        result
    }

    /// Waits for all work on the current device.
    pub fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: it takes no argument.
        let code = unsafe { (self.calls.synchronize)() };
        self.check(code, "finish the GPU's work")
    }

    fn primary_context(&self, cuda: &cuda::Cuda, device: usize) -> Result<Handle, Error> {
        let known = &self.gpus[device].context;
        if let Some(&address) = known.get() {
            return Ok(address as Handle);
        }
        let mut context = null_mut();
        // SAFETY: it writes one handle.
        let code = unsafe { (cuda.primary_context)(&mut context, device as c_int) };
        self.check(code, "open a GPU")?;
        Ok(*known.get_or_init(|| context as usize) as Handle)
    }
}

/// # Safety
///
/// `text` must be null or a C string.
pub unsafe fn error_with_text(code: c_int, action: &str, text: *const c_char) -> Error {
    // SAFETY: the caller vouches for it.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    Error::of_runtime(action, code, text.as_deref().unwrap_or("unknown error"))
}

/// The C string at the start of a buffer.
pub fn text_in(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}
