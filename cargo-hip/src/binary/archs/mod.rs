//! Work on a file's entries by arch: which GPU loads which, their totals, and removing or merging them.

pub mod compatibility;
pub mod slice;
pub mod summary;
