//! Access to the system: environment variables, files, hashes and processes.

pub mod digest;
pub mod env;
pub mod files;
pub mod os;
pub mod process;
mod sort;
mod sync;
pub mod text;

pub use sort::{sort, sort_by};
pub use sync::lock;
