//! An architecture of either vendor.

use std::fmt;
use std::str::FromStr;

use super::names;
use super::nvidia::{NVIDIA_PROCESSORS, NvidiaArch};
use super::platform::Platform;
use super::target_id::TargetId;
use crate::error::{Error, Result};
use crate::spelling;

/// One architecture to generate code for. Specific processors sort before generic targets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    /// Such as `gfx90a:xnack-` or `gfx11-generic`.
    Amd(TargetId),
    /// Such as `sm_90`, `compute_80` or `sm_90+ptx`.
    Nvidia(NvidiaArch),
}

impl Arch {
    /// Returns the vendor's platform.
    pub fn platform(&self) -> Platform {
        match self {
            Self::Amd(_) => Platform::Amd,
            Self::Nvidia(_) => Platform::Nvidia,
        }
    }

    /// Returns the target ID of an AMD arch.
    pub fn as_amd(&self) -> Option<&TargetId> {
        match self {
            Self::Amd(id) => Some(id),
            Self::Nvidia(_) => None,
        }
    }

    /// Returns a known name that this arch may be a typo for, unless it is known itself.
    pub fn suggestion(&self) -> Option<String> {
        let is_known = match self {
            Self::Amd(id) => id.known().is_some(),
            Self::Nvidia(arch) => NVIDIA_PROCESSORS
                .iter()
                .any(|known| known.arch().capability() == arch.capability()),
        };
        let name = self
            .as_amd()
            .map_or(self.to_string(), |id| id.processor().to_owned());
        spelling::closest(&name, names::known_names()).filter(|_| !is_known)
    }

    /// Returns the details of an NVIDIA arch.
    pub fn as_nvidia(&self) -> Option<&NvidiaArch> {
        match self {
            Self::Amd(_) => None,
            Self::Nvidia(arch) => Some(arch),
        }
    }
}

/// Accepts an arch's own name or a product name, in any letter case.
impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(arch) => Ok(Self::Nvidia(arch)),
            Err(_) => text.parse().map(Self::Amd),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amd(id) => id.fmt(f),
            Self::Nvidia(arch) => arch.fmt(f),
        }
    }
}
