//! Access to the system: environment variables, files, hashes and processes.

pub mod digest;
pub mod env;
pub mod files;
pub mod os;
pub mod process;
mod sync;
pub mod text;

pub use sync::lock;
