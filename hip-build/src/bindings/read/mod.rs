//! From a compiler's debug information to the [model](super::model).
//!
//! `llvm_ir` and `dwarf` show their formats as `nodes`, from which `entries` takes the kernels and
//! variables, and `types` their types.

pub mod dwarf;
mod entries;
mod library_types;
pub mod llvm_ir;
mod nodes;
mod packing;
mod types;

pub use entries::Describer;
pub use library_types::{is_vector, with_plain_vectors};
pub use nodes::{DebugInfo, Found};
