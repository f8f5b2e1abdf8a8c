//! The system calls that `std` lacks. All the `unsafe` code of hip-toolchain and hip-build is here.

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
