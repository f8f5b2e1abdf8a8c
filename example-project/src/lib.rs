//! Safe wrappers round the HIP code in `kernels/`.

pub mod gpu;
pub mod pricing;
pub mod signal;

mod kernels {
    hip_launch::include_kernels!("kernels");
}
