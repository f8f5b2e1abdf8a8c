//! Compiles HIP kernels from a Cargo build script.
//!
//! ```no_run
//! // In `main` of build.rs:
//! hip_build::Build::new().dir("kernels").compile("kernels");
//! ```
//!
//! That compiles every `.hip` file below `kernels` with relocatable device code, links the device
//! code for each GPU arch, and has Cargo link the result with the HIP runtime. Rust code then calls
//! the files' `extern "C"` functions. Jobs run in parallel under Cargo's limit, and only those whose
//! inputs have changed. [`Build`] has the options.
//!
//! # Archs
//!
//! By default the code is for this machine's GPUs. The manifest can say otherwise, and whoever
//! builds the crate can override that with `HIP_ARCHS=gfx90a,gfx1100`.
//!
//! ```toml
//! [package.metadata.hip]
//! archs = ["native"]
//! fallback-archs = ["gfx90a", "gfx1030"] # where there is no GPU
//! ```
//!
//! A list of NVIDIA archs such as `sm_90`, or `HIP_PLATFORM=nvidia`, builds the same files with nvcc.
//!
//! # Toolchain
//!
//! It is found in `/opt/rocm` or among the distribution's packages; `ROCM_PATH` names another.
//! `HIPFLAGS` adds compiler flags, and `HIP_BUILD_CACHE` names a folder in which projects share
//! results. The `cargo-hip` crate checks the toolchain, and inspects and packages what was built.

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
    pub use crate::resolve::{arch, manifest, shared_cache, spelling, toolchain};
    pub use crate::support::{digest, env, files, process};
}
