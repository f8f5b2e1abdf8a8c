//! File metadata that shows whether a file has changed.

/// What `stat` says of a file. Any write changes it, even one that restores size and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The size in bytes.
    pub size: u64,
    /// The inode number, which a file that is replaced by a rename loses.
    pub inode: u64,
    /// When the file last changed in any way, in nanoseconds since 1970. No program can set it.
    pub changed: i128,
}
