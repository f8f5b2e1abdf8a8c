//! The public builder.

// The documentation lists the methods in the order of these modules.
mod settings;

mod arguments;
mod file;
mod outputs;
mod queries;
mod script;

pub use file::SourceFile;
#[cfg(feature = "cargo-hip")]
pub use outputs::compile_in;
pub use queries::Toolchain;
pub use settings::Build;
