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
//! # Other hosts
//!
//! The crate compiles on Windows and macOS, but builds no kernels there: [`Build::try_compile`]
//! returns an error of kind [`ErrorKind::Unsupported`], on which a script can take another route.
//!
//! # Toolchain
//!
//! It is found in `/opt/rocm` or among the distribution's packages; `ROCM_PATH` names another.
//! `HIPFLAGS` adds compiler flags, and `HIP_BUILD_CACHE` names a folder in which projects share
//! results. The `cargo-hip` crate checks the toolchain, and inspects and packages what was built.

mod amd;
#[cfg(feature = "bindings")]
mod bindings;
mod builder;
mod config;
mod digest;
mod emit;
mod engine;
mod groups;
mod headers;
mod ids;
mod linking;
mod nvidia;
mod object;
mod optional_flags;
mod pipeline;
mod prebuilt;
mod roots;
mod session;

pub use builder::{Build, SourceFile, Toolchain};
pub use hip_toolchain::arch::Platform;
pub use hip_toolchain::{Error, ErrorKind};

/// What cargo-hip's `doctor`, `prebuild` and `new` need from this crate. It may change in any release.
#[cfg(feature = "cargo-hip")]
#[doc(hidden)]
pub mod for_cargo_hip {
    pub use crate::builder::compile_in;
    pub use crate::prebuilt::format::archs_in_pack;

    /// Where this crate's source was when it was compiled.
    pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

    /// This crate's files by their relative paths.
    pub const SOURCE_FILES: &[(&str, &[u8])] =
        include!(concat!(env!("OUT_DIR"), "/source_files.rs"));
}
