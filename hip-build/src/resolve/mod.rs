//! The first stage: from the environment and the manifest to archs and a toolchain.

pub mod arch;
pub mod manifest;
pub mod spelling;
