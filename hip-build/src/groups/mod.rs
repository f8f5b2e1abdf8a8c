//! Decides which files' device code is linked together.
//!
//! [`divide`] is a pure function from a [`Program`]'s symbols to a [`Grouping`]. It reads no file,
//! setting or tool. `interface` says which symbols count, `graph` holds the rules by which they tie
//! units together, and `divide` applies those rules. `price` bounds what the groups repeat.
//! `modules` makes the groups of `compile_modules`, which never merge.
//!
//! One link of the whole program would redo every kernel after any edit. Instead each file with
//! kernels is linked with only what it needs, and files of pure functions are copied into many groups.
//! Symbols can differ by arch, so groups are the union over all archs.
//!
//! | What is merged | Because |
//! |---|---|
//! | All users of a variable that can change, of whatever linkage | It must exist once |
//! | All users of a symbol whose address is taken | Addresses may be compared |
//! | Files that take a function's address or have a vtable, with all that call through a pointer | A pointer can reach any kernel through the host, and a kernel reserves registers only for callees in its own code object |
//! | A file that uses a symbol of a file with kernels | A copy would repeat those kernels |
//! | A file that registers what only another file's device code defines | The runtime looks in the registering file's bundle |
//! | Everything, with a device constructor, unoptimised code, `__start_` or `__stop_` | Nothing bounds what is shared |
//! | Everything, if a group did not link or lacks a registered name | Assembly can name symbols that no symbol table shows |
//!
//! Symbols are read from the bitcode itself: `llvm-nm` would cost a process for each file, and shows
//! neither constness nor indirect calls.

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
