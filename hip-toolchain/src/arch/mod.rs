//! GPU architectures: their names, lists of them, and which list a build uses.

mod list;
pub mod native;
mod nvidia;
mod origin;
mod request;
mod table;
mod target_id;

use std::fmt;
use std::str::FromStr;

pub use list::{ALL, Item, List, NATIVE, can_name_a_set};
pub use nvidia::{NVIDIA_PROCESSORS, NvidiaArch, NvidiaProcessor};
pub use origin::{ArchSource, Origin};
pub use request::{
    ARCHS_VARIABLE, Request, Wanted, is_missing_list, list_in_force, request, resolve,
};
pub use table::{PROCESSORS, Processor};
pub use target_id::TargetId;

use crate::error::{Error, ErrorKind, Result};
use crate::format::json::json_enum;
use crate::spelling;
use crate::support::env::Env;

/// Whose GPUs a build is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Platform {
    /// AMD's, through clang.
    #[default]
    Amd,
    /// NVIDIA's, through nvcc.
    Nvidia,
}

json_enum!(Platform {
    Amd = "amd",
    Nvidia = "nvidia",
});

impl Platform {
    /// The vendor's name, for use in a sentence.
    pub fn vendor(self) -> &'static str {
        match self {
            Self::Amd => "AMD",
            Self::Nvidia => "NVIDIA",
        }
    }

    /// A list to show in help.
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

/// The platform that `HIP_PLATFORM` names, if it is set.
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

/// One architecture to generate code for. In order, exact targets come before generic ones.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    /// Such as `gfx90a:xnack-` or `gfx11-generic`.
    Amd(TargetId),
    /// Such as `sm_90`, `compute_80` or `sm_90+ptx`.
    Nvidia(NvidiaArch),
}

impl Arch {
    /// The platform that it belongs to.
    pub fn platform(&self) -> Platform {
        match self {
            Self::Amd(_) => Platform::Amd,
            Self::Nvidia(_) => Platform::Nvidia,
        }
    }

    /// The target ID, if it is AMD's.
    pub fn as_amd(&self) -> Option<&TargetId> {
        match self {
            Self::Amd(id) => Some(id),
            Self::Nvidia(_) => None,
        }
    }

    /// The known arch that this one may be a slip for, if it is not known itself.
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
        spelling::closest(&name, list::vocabulary()).filter(|_| !is_known)
    }

    /// The NVIDIA arch, if it is one.
    pub fn as_nvidia(&self) -> Option<&NvidiaArch> {
        match self {
            Self::Amd(_) => None,
            Self::Nvidia(arch) => Some(arch),
        }
    }
}

/// Takes an arch's own name or that of a product, in any letter case.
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

fn error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Arch, message)
}

/// Whether lower-case `name` is one of the space-separated `products`, dashes aside.
fn names_a_product(products: &str, name: &str) -> bool {
    let name = name.replace(['-', '_'], "");
    !name.is_empty() && products.split(' ').any(|product| product == name)
}

#[cfg(test)]
mod tests;
