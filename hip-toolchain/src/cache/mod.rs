//! Cache folders.

pub mod shared;
pub mod store;
