//! One module for each verb, with its `Args` and its `run`.

pub mod arch;
pub mod compile_commands;
pub mod completions;
pub mod explain;
pub mod forward;
pub mod new;
