//! Either vendor's toolchain, for code that treats both alike.

use std::ops::Deref;

use super::cuda::Cuda;
use super::rocm::Rocm;
use super::tools::Tools;
use crate::arch::Platform;
use crate::error::Result;
use crate::support::env::Env;

/// One platform's compiler, headers and libraries.
#[derive(Clone, Debug)]
pub enum Toolchain {
    /// ROCm, for AMD GPUs.
    Rocm(Rocm),
    /// CUDA with HIP's headers, for NVIDIA GPUs.
    Cuda(Cuda),
}

impl Toolchain {
    /// Finds a platform's toolchain without running its GPU compiler.
    pub fn find(env: &Env, platform: Platform) -> Result<Self> {
        match platform {
            Platform::Amd => Rocm::find(env).map(Self::Rocm),
            Platform::Nvidia => Cuda::find(env).map(Self::Cuda),
        }
    }
}

impl Deref for Toolchain {
    type Target = dyn Tools;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Rocm(rocm) => rocm,
            Self::Cuda(cuda) => cuda,
        }
    }
}
