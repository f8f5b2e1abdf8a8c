//! The on-disk cache, which builds fill and `cargo hip cache` prunes.

pub mod folder;
pub mod shared;
