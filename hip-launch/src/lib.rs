//! Launches GPU kernels through the bindings that `hip-build` generates.
//!
//! ```text
//! // build.rs, with hip-build's feature `bindings`
//! hip_build::Build::new().dir("kernels").bindings(true).compile("kernels");
//!
//! // main.rs
//! use hip_launch::{Buffer, Launch};
//! mod kernels {
//!     hip_launch::include_kernels!("kernels");
//! }
//!
//! let (x, mut y) = (Buffer::from_slice(&[1.0, 2.0])?, Buffer::from_slice(&[10.0, 20.0])?);
//! unsafe { kernels::saxpy(Launch::new(1, 2), 2.0, &x, &mut y, 2)? };
//! assert_eq!(y.to_vec()?, [12.0, 24.0]);
//! ```
//!
//! The same code runs on AMD and NVIDIA. The runtime is loaded when it is first used, so this crate
//! links nothing, and where there is no runtime its calls return an [`Error`].
//!
//! # Waiting
//!
//! Only launches are asynchronous. Each copy, and the drop of a [`Buffer`], first waits for all work
//! on its device, on every stream. So safe code can neither free memory that a kernel still uses
//! nor read it half written.
//!
//! # Other crates
//!
//! This is no binding of all HIP. Memory from elsewhere is passed as a raw pointer, or by
//! implementing [`ConstPointer`] and [`MutPointer`], and a stream through [`AsStream`]. On NVIDIA,
//! they must belong to the device's primary context, which CUDA's runtime and cudarc use too.

mod arch;
mod buffer;
mod code;
mod device;
mod element;
mod error;
mod half;
mod kernel;
mod launch;
mod macros;
mod pointer;
mod runtime;
#[cfg(feature = "cargo-hip")]
#[doc(hidden)]
pub mod source_files;
mod stream;
mod variable;

pub use buffer::Buffer;
pub use device::Device;
pub use element::{Element, Padding};
pub use error::{Error, ErrorKind};
pub use half::{BFloat16, Half};
pub use launch::{Dimensions, Extent, Launch};
pub use pointer::{ConstPointer, MutPointer};
pub use stream::{AsStream, Event, Stream};
pub use variable::{ConstVariable, Variable};

/// What generated code calls. Nothing else should.
#[doc(hidden)]
pub mod generated {
    pub use crate::arch::Archs;
    pub use crate::code::{Aligned, Code, Symbol};
    pub use crate::kernel::{Kernel, argument};
    pub use crate::runtime::Platform;
}

/// Stands in for a kernel or variable that has no binding. Code that uses it gets a warning with the
/// reason.
#[derive(Clone, Copy, Debug)]
pub struct LeftOut;
