//! The parts of the GPU that the driver and the kernels share.

pub mod events;
pub mod memory;
mod pageable;

use std::io::Write;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::gpu::{GPU_VARIABLE, Gpu, Isa};
use crate::sys;

pub const COMPUTE_UNITS: u32 = 8;
pub const MAX_WAVES_PER_UNIT: u32 = 32;

/// The most bytes of stack that any of the GPUs gives a thread.
pub const MAX_STACK_SIZE: u32 = 256 << 10;

/// The rate of the constant clock behind `wall_clock64`.
pub const WALL_CLOCK_HZ: u64 = 100_000_000;

/// The exit status of a program that the simulator stops: `EX_SOFTWARE`.
const EXIT_STATUS: i32 = 70;

/// The GPU that this process has.
pub fn gpu() -> &'static Gpu {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| {
        let name = std::env::var(GPU_VARIABLE).unwrap_or_default();
        name.parse()
            .unwrap_or_else(|error| stop(format_args!("{GPU_VARIABLE}: {error}")))
    });
    &GPU
}

/// The bytes of LDS that one block can have.
pub fn max_lds_size(isa: Isa) -> u32 {
    1024 * if isa == Isa::Gfx950 { 160 } else { 64 }
}

/// Nanoseconds of the host's time, from which all of the GPU's clocks are derived. Never zero,
/// which the runtime would take for a missing time stamp.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    1_000_000_000 + START.elapsed().as_nanos() as u64
}

/// The ticks of the constant clock.
pub fn wall_clock() -> u64 {
    now() / (1_000_000_000 / WALL_CLOCK_HZ)
}

/// Locks a mutex. A panic aborts the process, so none is ever left poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the program with an error. Its exit handlers do not run: they would wait for the GPU.
pub fn stop(message: impl std::fmt::Display) -> ! {
    // Holding the lock to the end keeps a second thread's message out.
    let mut stderr = std::io::stderr().lock();
    // SAFETY: `stdout` is glibc's own stream, in which the kernel's `printf` output may be waiting.
    unsafe { sys::fflush(sys::stdout) };
    let _ = stderr.write_all(format!("error: {message}\n").as_bytes());
    sys::_exit(EXIT_STATUS)
}
