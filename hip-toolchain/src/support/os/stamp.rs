//! File metadata that shows whether a file has changed.

/// A file's size, inode and `ctime`. Any write changes the stamp, even one that restores the size
/// and the modification time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The size in bytes.
    pub size: u64,
    /// The inode number, which a file that is replaced by a rename loses.
    pub inode: u64,
    /// The `ctime`, in nanoseconds since 1970. Unlike the modification time, no program can set it.
    pub changed: i128,
}
