//! Access to the system: environment variables, files and processes.

mod collect;
pub mod env;
pub mod files;
pub mod os;
pub mod process;
mod sort;
mod sorted_set;
mod sync;
pub mod text;

pub use collect::{CollectVec, PushAll};
pub use sort::{sort, sort_by};
pub use sorted_set::SortedSet;
pub use sync::lock;
