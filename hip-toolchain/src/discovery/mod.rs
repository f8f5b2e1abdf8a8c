//! Finds what this machine has: compilers, headers, libraries and GPUs.

mod chosen;
mod cuda;
pub mod faults;
pub mod gpus;
pub mod host_compiler;
mod install;
mod llvm_libraries;
mod rocm;
mod runtime;
mod toolchain;
mod tools;
mod version;

pub use chosen::Chosen;
pub use cuda::{Cuda, find_nvcc};
pub use llvm_libraries::llvm_libraries;
pub use rocm::{Rocm, clang_major};
pub use runtime::{Runtime, is_system_folder};
pub use toolchain::Toolchain;
pub use tools::{Tools, version_line};
pub use version::{Version, hip_version};
