//! The first stage: from the environment and the manifest to archs and a toolchain.

pub mod arch;
pub mod config;
pub mod exports;
pub mod flags;
pub mod library;
pub mod manifest;
pub mod options;
pub mod shared_cache;
pub mod spelling;
pub mod target;
pub mod toolchain;
