//! The environment, files and processes: what every stage needs from the system.

pub mod digest;
pub mod env;
pub mod files;
pub mod os;
pub mod process;
mod sync;
pub mod text;

pub use sync::lock;
