//! Reads the GPU code in anyone's files, with no toolchain installed.
//!
//! | Module | Job |
//! |---|---|
//! | [`input`] | Opens a file |
//! | [`container`] | Finds the bundles in it, and each bundle's entry for each arch |
//! | [`code`] | Reads one entry: its format, kernels and symbols |
//! | [`archs`] | Matches entries with GPUs, adds them up, and removes or merges them |
//! | [`check`] | Verifies that every GPU gets every kernel that the host registers |
//! | [`elf`], [`limits`], [`names`] | What all of these need to handle untrusted bytes |

pub mod archs;
pub mod check;
pub mod code;
pub mod container;
pub mod elf;
pub mod input;
pub mod limits;
pub mod names;
