//! The code that `hip-build` and `cargo-hip` share, so that the two cannot disagree about archs,
//! manifests, toolchains or file formats.
//!
//! This is not a public interface: both tools pin its exact version, and any release may change it.

pub mod arch;
pub mod cache;
pub mod discovery;
mod error;
pub mod format;
pub mod manifest;
pub mod report;
pub mod selection;
pub mod spelling;
pub mod support;
pub mod target;

pub use error::{Error, ErrorKind, IoContext, Result};

/// A hash of this crate's source, for cache keys.
pub const SOURCE_HASH: &str = env!("SOURCE_HASH");

/// This crate's files by their relative paths, for `cargo hip new --vendor`.
#[cfg(feature = "cargo-hip")]
pub const SOURCE_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/source_files.rs"));
