//! Either vendor's toolchain, for code that treats both alike.

use std::ops::Deref;

use super::cuda::Cuda;
use super::rocm::Rocm;
use super::tools::Tools;
use crate::arch::Platform;
use crate::error::Result;
use crate::support::env::Env;

/// The tools of one platform, all from one matching set.
#[derive(Clone, Debug)]
pub enum Toolchain {
    /// AMD's.
    Rocm(Rocm),
    /// NVIDIA's, with HIP's headers for it.
    Cuda(Cuda),
}

impl Toolchain {
    /// Looks only at files, and starts no compiler.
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
