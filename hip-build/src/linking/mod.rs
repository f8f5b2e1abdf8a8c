//! What both back ends do around a device link: get the groups for a session, keep a dependency's
//! variables from existing twice, and explain failures.

mod errors;
mod grouping;
pub mod host_code;
pub mod instances;
pub mod limited;
mod linked;
pub mod mangling;
pub mod markers;

pub use errors::{duplicate, explain_undefined, units_with};
pub use grouping::{describe, group, layout};
pub use linked::{Image, Linked};
pub use markers::device_code_binding;
