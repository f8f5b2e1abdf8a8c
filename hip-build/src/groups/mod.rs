//! Decides which files' device code is linked together.
//!
//! [`divide`] is a pure function from a [`Program`]'s symbols to a [`Grouping`]. It reads no file,
//! setting or tool. `interface` says which symbols count, `graph` holds the rules by which they tie
//! units together, and `divide` applies those rules. `price` bounds what the groups repeat.
//! `modules` makes the groups of `compile_modules`, which never merge.

mod divide;
mod graph;
mod group;
mod interface;
mod modules;
mod price;
mod program;
mod registration;

pub use divide::{Constraints, OptionalMerges, Strategy, divide};
pub use graph::{Cause, Duplicate};
pub use group::{Group, Grouping};
pub use interface::{
    ABORT, GPU_USED_EXTERNAL, Interface, VisibleFunctions, is_section_bound, is_state, is_vtable,
};
pub use modules::{Conflict, one_for_each_source, resolves_across_units};
pub use program::{Program, Unit};
pub use registration::registered_elsewhere;

#[cfg(test)]
mod tests;
