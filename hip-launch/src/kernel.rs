//! Launches one kernel.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use crate::code::{Form, Symbol};
use crate::device::Device;
use crate::error::Error;
use crate::launch::Launch;
use crate::runtime::Handle;

/// A kernel, with what earlier launches have found out.
pub struct Kernel {
    symbol: Symbol,
    /// For each device on which it can run, the address of a module's function, or else 0.
    ready: OnceLock<Box<[OnceLock<usize>]>>,
}

/// The runtimes take a pointer to each argument, and copy them before the launch returns.
pub fn argument<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

impl Kernel {
    /// Takes a symbol that is a kernel.
    pub const fn new(symbol: Symbol) -> Self {
        let ready = OnceLock::new();
        Self { symbol, ready }
    }

    /// # Safety
    ///
    /// `arguments` must be those of the kernel's signature, and the kernel must be safe to run so.
    pub unsafe fn launch(
        &self,
        launch: &Launch<'_>,
        arguments: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let (sizes, device) = (launch.sizes()?, Device::current()?);
        let (symbol, runtime) = (&self.symbol, device.runtime);
        let function = self.prepare(device)?;
        let (arguments, stream) = (arguments.as_mut_ptr(), launch.stream);
        let action = || format!("launch `{}`", symbol.name);
        let result = if let Form::Linked(_, calls) = symbol.code.form {
            // SAFETY: the caller vouches for the arguments and the stream.
            match unsafe { calls.launch((symbol.host)(), sizes, arguments, stream) } {
                0 => Ok(()),
                code => Err(calls.error(code, &action())),
            }
        } else {
            let ((grid, block, shared), call) = (sizes, runtime.calls.launch_function);
            runtime.on_device(device.index, || {
                // SAFETY: the same.
                match unsafe {
                    call(
                        function,
                        grid.0,
                        grid.1,
                        grid.2,
                        block.0,
                        block.1,
                        block.2,
                        shared,
                        stream,
                        arguments,
                        null_mut(),
                    )
                } {
                    0 => Ok(()),
                    code => Err(runtime.error(code, &action())),
                }
            })
        };
        result.map_err(|error| symbol.explain(error, device))
    }

    fn prepare(&self, device: Device) -> Result<Handle, Error> {
        let slots = || {
            device
                .runtime
                .gpus
                .iter()
                .map(|_| OnceLock::new())
                .collect()
        };
        let ready = &self.ready.get_or_init(slots)[device.index];
        if let Some(&function) = ready.get() {
            return Ok(function as Handle);
        }
        self.symbol.check_gpu(device)?;
        let function = match self.symbol.code.form {
            Form::Linked(..) => null_mut(),
            Form::Module(..) => self.symbol.function(device)?,
        };
        Ok(*ready.get_or_init(|| function as usize) as Handle)
    }
}
