//! The GPU vendor that a build is for.

use std::fmt;

use crate::error::{Error, ErrorKind, Result};
use crate::json_enum;
use crate::support::env::Env;

/// The vendor whose GPUs a build is for. It displays as `amd` or `nvidia`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Platform {
    /// AMD GPUs, compiled for by clang.
    #[default]
    Amd,
    /// NVIDIA GPUs, compiled for by nvcc.
    Nvidia,
}

json_enum!(Platform {
    Amd = "amd",
    Nvidia = "nvidia",
});

impl Platform {
    /// Returns the vendor's name as it is written in a sentence.
    #[doc(hidden)]
    pub fn vendor(self) -> &'static str {
        match self {
            Self::Amd => "AMD",
            Self::Nvidia => "NVIDIA",
        }
    }

    /// Returns an example arch list, for advice in error messages.
    #[doc(hidden)]
    pub fn sample_list(self) -> &'static str {
        match self {
            Self::Amd => "gfx90a,gfx1100",
            Self::Nvidia => "sm_80,sm_90",
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amd => "amd",
            Self::Nvidia => "nvidia",
        })
    }
}

/// Returns the platform that `HIP_PLATFORM` names, if it is set.
pub fn platform_from_env(env: &Env) -> Result<Option<Platform>> {
    let Some(value) = env.get("HIP_PLATFORM") else {
        return Ok(None);
    };
    // Older ROCm releases had users export `hcc` or `nvcc`.
    match value.trim().to_ascii_lowercase().as_str() {
        "amd" | "hcc" => Ok(Some(Platform::Amd)),
        "nvidia" | "nvcc" => Ok(Some(Platform::Nvidia)),
        _ => Err(Error::new(
            ErrorKind::Config,
            format!("`HIP_PLATFORM` is set to `{value}`"),
        )
        .help("set it to `amd` or `nvidia`")),
    }
}
