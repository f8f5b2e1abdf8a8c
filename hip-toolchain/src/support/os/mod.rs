//! The system calls that `std` lacks. All of the crate's `unsafe` is here.

#[cfg(not(unix))]
mod portable;
#[cfg(unix)]
mod unix;

#[cfg(not(unix))]
pub use portable::*;
#[cfg(unix)]
pub use unix::*;

/// What `stat` says of a file. Any write changes it, even one that restores size and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    pub inode: u64,
    /// When the file last changed in any way, in nanoseconds since 1970. No program can set it.
    pub changed: i128,
}
