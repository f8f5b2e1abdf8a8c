//! Compiles HIP kernels from a Cargo build script.

mod backend;
mod builder;
mod emit;
mod engine;
mod error;
mod format;
mod pipeline;
mod resolve;
mod support;

pub use builder::Build;
pub use error::{Error, ErrorKind};

/// What `cargo-hip` shares with this crate. It may change in any release.
#[doc(hidden)]
pub mod internal {
    /// Where this crate's source was when it was compiled.
    pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

    pub use crate::builder::compile_in;
    pub use crate::engine::{report, store};
    pub use crate::error::{IoContext, Result};
    pub use crate::format::{bitcode, bundle, fields, pack, rdc_object};
    pub use crate::resolve::{arch, manifest, spelling, toolchain};
    pub use crate::support::{digest, env, files, process};
}
