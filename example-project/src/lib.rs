//! Safe wrappers round the HIP code in `kernels/`.

pub mod gpu;
pub mod pricing;
pub mod signal;
