//! One module for each verb, with its `Args` and its `run`.

pub mod completions;
pub mod forward;
