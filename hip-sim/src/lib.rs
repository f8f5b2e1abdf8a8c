//! A simulated AMD GPU that runs kernels' machine code under the real HIP runtime.
//!
//! A preloaded library stands in for the kernel driver inside the program's own process. This
//! crate carries that library, and starts programs under it:
//!
//! ```no_run
//! let gpu: hip_sim::Gpu = "gfx1100".parse()?;
//! let simulator = hip_sim::Simulator::new(gpu)?;
//! let mut program = std::process::Command::new("./saxpy");
//! simulator.apply_to(&mut program);
//! assert!(program.status()?.success());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod gpu;
#[cfg(not(preload))]
mod launch;

// The preloaded library, from the top down: each module uses only those after it. `build.rs`
// compiles them with `--cfg preload`. Cargo itself compiles them only for their unit tests.
#[cfg(any(preload, all(test, embedded)))]
pub mod interpose;

#[cfg(any(preload, all(test, embedded)))]
mod driver;

#[cfg(any(preload, all(test, embedded)))]
mod dispatch;

#[cfg(any(preload, all(test, embedded)))]
mod report;

#[cfg(any(preload, all(test, embedded)))]
mod execute;

#[cfg(any(preload, all(test, embedded)))]
mod decode;

#[cfg(any(preload, all(test, embedded)))]
mod device;

#[cfg(any(preload, all(test, embedded)))]
mod sys;

pub use gpu::{Gpu, UnknownGpu};
#[cfg(not(preload))]
pub use launch::Simulator;
