//! The GPUs of this machine.

use crate::error::{Error, ErrorKind};
use crate::runtime::{Runtime, text_in};

/// One GPU. Each thread has a current one, on which it allocates and launches.
#[derive(Clone, Copy)]
pub struct Device {
    pub(crate) runtime: &'static Runtime,
    pub(crate) index: usize,
}

impl Device {
    /// Returns this thread's GPU: the first, unless this crate or the runtime was told otherwise.
    pub fn current() -> Result<Self, Error> {
        let runtime = Runtime::get()?;
        let index = runtime.current_device()?;
        Ok(Self { runtime, index })
    }

    /// Returns how many GPUs there are. To have none is an error of kind [`ErrorKind::NoDevice`].
    pub fn count() -> Result<usize, Error> {
        Ok(Runtime::get()?.gpus.len())
    }

    /// Returns the GPU with this index.
    pub fn new(index: usize) -> Result<Self, Error> {
        let runtime = Runtime::get()?;
        if index >= runtime.gpus.len() {
            let message = format!("there is no GPU {index} among {}", runtime.gpus.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(Self { runtime, index })
    }

    /// Returns its index.
    pub fn index(self) -> usize {
        self.index
    }

    /// Makes it this thread's GPU.
    pub fn set_current(self) -> Result<(), Error> {
        self.runtime.set_device(self.index)
    }

    /// Returns its product name.
    pub fn name(self) -> Result<String, Error> {
        let mut name = [0u8; 256];
        // SAFETY: the buffer is longer than it is said to be.
        let code = unsafe {
            (self.runtime.calls.device_name)(name.as_mut_ptr().cast(), 255, self.index as i32)
        };
        self.runtime.check(code, "read a GPU's name")?;
        Ok(text_in(&name))
    }

    /// Returns its arch, such as `gfx90a:sramecc+:xnack-` or `sm_90`.
    pub fn arch(self) -> &'static str {
        &self.runtime.gpus[self.index].arch
    }

    /// Waits for all its work, and returns the error of any kernel that has failed.
    pub fn synchronize(self) -> Result<(), Error> {
        self.runtime
            .on_device(self.index, || self.runtime.synchronize())
    }

    /// Makes one call of the runtime on this device. `action` follows "cannot".
    pub(crate) fn call(
        self,
        action: &str,
        call: impl FnOnce(&Runtime) -> i32,
    ) -> Result<(), Error> {
        let runtime = self.runtime;
        runtime.on_device(self.index, || runtime.check(call(runtime), action))
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GPU {} ({})", self.index, self.arch())
    }
}
