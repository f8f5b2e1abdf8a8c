//! Why a pack cannot serve a build.

use std::fmt;

use hip_toolchain::Error;
use hip_toolchain::arch::TargetId;
use hip_toolchain::support::CollectVec;

use crate::engine::inputs::Stale;

pub enum Miss {
    NoFile,
    Unreadable(Error),
    /// `HIP_BUILD_KEEP` is set.
    NoIntermediates,
    /// A setting or an environment variable differs.
    Setting {
        name: String,
        packed: String,
        current: String,
    },
    DeviceLibraries,
    /// The major version of the HIP runtime differs.
    Runtime {
        packed: u32,
        installed: u32,
    },
    /// A file differs, in the library being built or in a dependency's package.
    File {
        stale: Stale,
        dependency: Option<String>,
    },
    /// The pack lacks archs. There is an obstacle if the build tried to add them.
    Archs(Lack, Option<Obstacle>),
}

/// How a pack's archs fall short of a build's.
pub struct Lack {
    pub(super) held: Vec<TargetId>,
    /// Empty if the build's list has only families, none of whose members is available.
    pub missing: Vec<TargetId>,
    /// Where the build's list came from.
    pub(super) list_origin: String,
}

/// Why device code for further archs would not fit a pack's host objects.
pub enum Obstacle {
    /// Holds the version line of the pack's compiler.
    OtherCompiler(String),
    OtherGroups,
}

impl Miss {
    /// `file` is the pack's path in the package.
    pub(super) fn describe(&self, file: &str) -> String {
        let cause = match self {
            Self::NoFile => {
                return format!("there is no `{file}` for this library, target and profile");
            }
            Self::Unreadable(error) => error.to_string(),
            Self::NoIntermediates => "it has no intermediates for `HIP_BUILD_KEEP`".to_owned(),
            Self::Setting {
                name,
                packed,
                current,
            } => describe_change(name, packed, current),
            Self::DeviceLibraries => "the crate's device libraries changed".to_owned(),
            Self::Runtime { packed, installed } => format!(
                "it is for version {packed} of the HIP runtime, and this machine has version {installed}"
            ),
            Self::File { stale, dependency } => match dependency {
                Some(package) => format!("in {package}, {stale}"),
                None => stale.to_string(),
            },
            Self::Archs(lack, None) => lack.to_string(),
            Self::Archs(lack, Some(Obstacle::OtherCompiler(compiler))) => {
                format!("{lack}, and its host code is from another compiler ({compiler})")
            }
            Self::Archs(lack, Some(Obstacle::OtherGroups)) => {
                format!("{lack}, and that needs other link groups")
            }
        };
        format!("`{file}` cannot be used: {cause}")
    }
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held = list(&self.held);
        match &self.missing[..] {
            [] => write!(f, "it holds {held}, and no arch from {}", self.list_origin),
            missing => write!(f, "it holds {held}, not {}", list(missing)),
        }
    }
}

/// Shortens the items that both lists have to "...", unless only their order differs.
fn describe_change(name: &str, was: &str, is: &str) -> String {
    let only_in = |one: &str, other: &str| {
        let others = other.split(", ").collect_vec();
        let (shared, own): (Vec<&str>, Vec<&str>) =
            (one.split(", ")).partition(|item| !item.is_empty() && others.contains(item));
        list(shared.first().map(|_| "...").into_iter().chain(own))
    };
    match (only_in(was, is), only_in(is, was)) {
        (was, is) if was != is => format!("{name} changed from [{was}] to [{is}]"),
        _ => format!("{name} changed from [{was}] to [{is}]"),
    }
}

/// A list as messages show it and as a pack's settings store it.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut texts = Vec::new();
    for item in items {
        texts.push(item.to_string());
    }
    texts.join(", ")
}
