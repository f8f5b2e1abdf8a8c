//! One module for each verb, with its `Args` and its `run`.

pub mod arch;
pub mod bindings;
pub mod cache;
pub mod compile_commands;
pub mod completions;
pub mod disasm;
pub mod doctor;
pub mod env;
pub mod explain;
mod file_archs;
pub mod forward;
pub mod inspect;
pub mod lipo;
pub mod new;
pub mod nm;
pub mod package;
pub mod prebuild;
pub mod simulate;
pub mod verify;
