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
//!
//! Each of the private modules uses only those below it.
//!
//! | Module | Job |
//! |---|---|
//! | `launch`, `gpu` | The public API. The library lies in memory, never on disk. A new GPU is listed in `gpu`, and a new instruction set also needs a column from `scripts/sim-opcodes` |
//! | `interpose` | The replaced functions of glibc and libdrm |
//! | `driver` | Topology, ioctls, memory, and a thread for each queue |
//! | `dispatch` | Starts a kernel's waves, schedules blocks over the cores, and finds deadlocks |
//! | `report` | Names the kernel and the source line of a fault, through the runtime's own comgr |
//! | `execute`, `decode` | What instructions do; from machine code to instructions that look alike on every generation |
//! | `device` | The page table, events and clocks, which the driver and kernels share |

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
