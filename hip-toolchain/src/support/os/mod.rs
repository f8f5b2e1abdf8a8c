//! The system calls that `std` lacks. All of the crate's `unsafe` is here.

#[cfg(not(unix))]
mod portable;
mod stamp;
#[cfg(unix)]
mod unix;

#[cfg(not(unix))]
pub use portable::*;
pub use stamp::Stamp;
#[cfg(unix)]
pub use unix::*;
