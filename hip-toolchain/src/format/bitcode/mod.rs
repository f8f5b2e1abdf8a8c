//! The symbols of an LLVM bitcode module, read without LLVM.
//!
//! `llvm-nm` would cost a process for each file, and shows neither constness nor indirect calls.

mod array;
mod calls;
mod codes;
mod module;
mod module_flags;
mod symbol;
mod types;
mod values;

pub use array::Array;
pub use module::{Module, is_bitcode, llvm_major, summarize};
pub use module_flags::code_object_version;
pub use symbol::{Address, Kind, Linkage, Symbol};
