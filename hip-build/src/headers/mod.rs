//! Which files a compile depends on: those that it read, and those that it would have read.

pub mod depfile;
pub mod directives;
mod search;
mod tracker;

pub use search::{FolderKind, SearchFolder, SearchPath};
pub use tracker::{Clock, HeaderSets, Tracker};

#[cfg(test)]
mod tests;
