//! Runs kernels of the shape that `include/harness.h` gives them, and checks their values.

use std::error::Error;
use std::ffi::c_int;
use std::fmt::Debug;

use crate::Verdict;

pub const BLOCKS: u32 = 4;
pub const THREADS: u32 = 64;
pub const VALUES: u32 = BLOCKS * THREADS;

/// A function that `LAUNCHER` has defined.
pub type Launcher = unsafe extern "C" fn(*mut u32) -> c_int;

pub fn check(status: c_int) -> Verdict {
    match status {
        0 => Ok(()),
        _ => Err(format!("the runtime returned error {status}").into()),
    }
}

/// The value that each thread wrote.
pub fn launch(launcher: Launcher) -> Result<Vec<u32>, Box<dyn Error>> {
    let mut values = vec![0; VALUES as usize];
    // SAFETY: a launcher writes `VALUES` values.
    check(unsafe { launcher(values.as_mut_ptr()) })?;
    Ok(values)
}

pub fn expect<T: PartialEq + Debug>(what: &str, found: T, wanted: T) -> Verdict {
    if found == wanted {
        return Ok(());
    }
    Err(format!("{what} is {found:?}, not {wanted:?}").into())
}

pub fn expect_values(values: &[u32], wanted: impl Fn(u32) -> u32) -> Verdict {
    (0..VALUES).try_for_each(|i| expect(&format!("value {i}"), values[i as usize], wanted(i)))
}
