//! Checks what kernels compute from every kind of type: `gpu-typed [--require-gpu | --time-launches]`.
//!
//! With no GPU, the checks are reported as skipped, which `--require-gpu` makes a failure.

#![deny(missing_docs, warnings)]

mod runtime;
#[macro_use]
mod types;

use std::process::ExitCode;

use hip_launch::{Device, Error};

/// The kernels as a linked library.
pub mod library {
    hip_launch::include_kernels!("library");
    check_types!();
}

/// The same kernels as a module.
#[cfg(feature = "module")]
pub mod module {
    hip_launch::include_kernels!("module");
    check_types!();
}

fn main() -> Result<ExitCode, Error> {
    let argument = std::env::args().nth(1);
    let device = match Device::current() {
        Ok(device) => device,
        Err(error) => {
            println!("typed launches ... skipped: {error}");
            return Ok(ExitCode::from(u8::from(argument.is_some())));
        }
    };
    println!("typed launches on {} ({})", device.name()?, device.arch());
    if argument.as_deref() == Some("--time-launches") {
        return runtime::time_launches().map(|()| ExitCode::SUCCESS);
    }
    library::check()?;
    println!("types, in a library ... ok");
    #[cfg(feature = "module")]
    {
        module::check()?;
        println!("types, in a module ... ok");
    }
    runtime::check()?;
    println!("streams, events and errors ... ok");
    Ok(ExitCode::SUCCESS)
}
