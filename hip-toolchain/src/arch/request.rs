//! Which list is in force, and the archs that it comes to.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::list::{self, Item, List};
use super::{Arch, Origin, Platform, error, native, platform_from_env};
use crate::discovery;
use crate::error::{Error, Result};
use crate::manifest::Tables;
use crate::support::env::Env;

/// The variable that outranks every other source.
pub const ARCHS_VARIABLE: &str = "HIP_ARCHS";

/// The archs that a build is asked for, before the toolchain has had its say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The platform in force.
    pub platform: Platform,
    /// Where the list was written.
    pub written: Origin,
    /// Where the archs come from, be it GPUs or a fallback, as a phrase that can follow "from".
    pub origin: String,
    /// The platform's own archs: sorted, free of duplicates, and never empty.
    pub wanted: Vec<Wanted>,
}

impl Request {
    /// All its archs, those that a toolchain may drop included.
    pub fn archs(&self) -> Vec<Arch> {
        self.wanted
            .iter()
            .map(|wanted| wanted.arch.clone())
            .collect()
    }
}

/// One arch of a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// The arch.
    pub arch: Arch,
    /// False for a member of a family or of `all`, which a toolchain that lacks it may drop.
    pub outright: bool,
}

/// How an arch came to be in a list, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// Through a family or `all`.
    Member,
    /// Through `native` or its fallback.
    Native,
    Named,
}

/// Resolves the first list that is set. `from_builder` is what `Build::archs` was given.
pub fn request(
    env: &Env,
    package_dir: &Utf8Path,
    from_builder: Option<&[String]>,
) -> Result<Request> {
    let tables = Tables::read(env, package_dir)?;
    let platform = platform_from_env(env)?;
    let list = list_in_force(env, platform, &tables, from_builder);
    resolve(env, package_dir, &list, &tables, platform)
}

/// The first list that is set, as it is written.
pub fn list_in_force(
    env: &Env,
    platform: Option<Platform>,
    tables: &Tables,
    from_builder: Option<&[String]>,
) -> List {
    let from = |name: &str, text| List::new(Origin::Variable(name.to_owned()), text);
    let variable = |name| env.get(name).map(|text| from(name, text));
    // Variables that other AMD software has left behind say nothing about an NVIDIA build.
    let amd_variable = |name| match platform {
        Some(Platform::Nvidia) => None,
        _ => variable(name),
    };
    env.get_for_target(ARCHS_VARIABLE)
        .map(|(name, text)| from(&name, text))
        .or_else(|| variable("GPU_TARGETS"))
        .or_else(|| amd_variable("AMDGPU_TARGETS"))
        .or_else(|| from_builder.map(|words| List::joined(Origin::Builder, words)))
        .or_else(|| tables.archs().cloned())
        .or_else(|| amd_variable("PYTORCH_ROCM_ARCH"))
        .or_else(|| amd_variable("HCC_AMDGPU_TARGET"))
        .unwrap_or_else(|| List::new(Origin::Default, list::NATIVE))
}

/// Resolves one list, for `platform` or else for the platform that the list implies.
pub fn resolve(
    env: &Env,
    package_dir: &Utf8Path,
    list: &List,
    tables: &Tables,
    platform: Option<Platform>,
) -> Result<Request> {
    let items = list.items(tables)?;
    let mut origin = list.origin().to_string();
    let mut for_native = Vec::new();
    if items.contains(&Item::Native) {
        // Read even where there is a GPU, so that its author sees a mistake before others do.
        let fallback = fallback_items(tables)?;
        let settled = platform.or(items.iter().any(is_for_amd).then_some(Platform::Amd));
        // An NVIDIA card in a machine with no CUDA must not keep the fallback from working.
        let is_amd_only = || fallback.is_some() && discovery::find_nvcc(env).is_err();
        let searched = settled.or_else(|| is_amd_only().then_some(Platform::Amd));
        let found = native::detect(env, package_dir, searched)?;
        if let Some(source) = &found.source {
            origin = format!("{origin}, with the GPUs from {source}");
            for_native = found.gpus.into_iter().map(Item::Arch).collect();
        } else {
            let (place, stand_ins) = fallback.ok_or_else(|| no_gpu(&found, &origin, settled))?;
            origin = format!("{place}, since {}", found.describe_failure());
            for_native = stand_ins;
        }
    }
    let platform = platform.unwrap_or_else(|| {
        if items.iter().chain(&for_native).any(is_for_amd) {
            Platform::Amd
        } else {
            Platform::Nvidia
        }
    });
    let wanted = settle(claims(&items, &for_native, platform)).map_err(|e| e.within(&origin))?;
    if wanted.is_empty() {
        return Err(none_for(platform, &origin));
    }
    Ok(Request {
        platform,
        written: list.origin().clone(),
        origin,
        wanted,
    })
}

fn fallback_items(tables: &Tables) -> Result<Option<(&Origin, Vec<Item>)>> {
    let Some(list) = tables.fallback_archs() else {
        return Ok(None);
    };
    let items = list.items(tables)?;
    if items.contains(&Item::Native) {
        return Err(error(format!("{} contains `native`", list.origin()))
            .help("it stands in for `native` where there is no GPU, so name real archs"));
    }
    Ok(Some((list.origin(), items)))
}

fn is_for_amd(item: &Item) -> bool {
    *item == Item::All
        || item
            .archs()
            .iter()
            .any(|arch| arch.platform() == Platform::Amd)
}

/// Each of the platform's archs once, with the strongest claim to it.
fn claims(named: &[Item], for_native: &[Item], platform: Platform) -> BTreeMap<Arch, Claim> {
    let mut claims = BTreeMap::new();
    let named = named.iter().map(|item| (item, Claim::Named));
    for (item, claim) in named.chain(for_native.iter().map(|item| (item, Claim::Native))) {
        let (archs, claim) = match item {
            Item::Arch(arch) => (vec![arch.clone()], claim),
            Item::All => (
                list::processors().map(|(_, arch)| arch).collect(),
                Claim::Member,
            ),
            _ => (item.archs().to_vec(), Claim::Member),
        };
        for arch in archs.into_iter().filter(|arch| arch.platform() == platform) {
            let strongest = claims.entry(arch).or_insert(claim);
            *strongest = claim.max(*strongest);
        }
    }
    claims
}

/// Leaves archs that can share one bundle. Of two IDs that cannot, the stronger claim wins.
fn settle(claims: BTreeMap<Arch, Claim>) -> Result<Vec<Wanted>> {
    let mut wanted: Vec<Wanted> = Vec::new();
    for (arch, claim) in &claims {
        let outright = *claim != Claim::Member;
        match arch {
            Arch::Amd(id) => {
                let is_rival =
                    |other: &Arch| other.as_amd().is_some_and(|other| other.conflicts_with(id));
                let rivals = claims.iter().filter(|(other, _)| is_rival(other));
                match rivals.max_by_key(|(_, claim)| **claim) {
                    Some((rival, its)) if its == claim => return Err(conflict(arch, rival)),
                    Some((_, its)) if its > claim => continue,
                    _ => {}
                }
            }
            Arch::Nvidia(this) => {
                if let Some(Wanted {
                    arch: Arch::Nvidia(last),
                    outright: was,
                }) = wanted.last_mut()
                {
                    if last.absorb(this) {
                        *was |= outright;
                        continue;
                    }
                }
            }
        }
        let arch = arch.clone();
        wanted.push(Wanted { arch, outright });
    }
    Ok(wanted)
}

fn conflict(first: &Arch, second: &Arch) -> Error {
    error(format!(
        "`{first}` cannot be built beside `{second}`: \
         IDs for one processor must state the same features"
    ))
    .help("keep one of them: an ID that leaves a feature out loads with either setting")
    .help("or state the feature in both, once with `+` and once with `-`")
}

const NO_ARCH: &str = "no arch to build for";

/// Whether an error of [`request`] says only that there is neither a list nor a GPU.
pub fn is_missing_list(error: &Error) -> bool {
    error.message().starts_with(NO_ARCH)
}

fn no_gpu(found: &native::Detection, origin: &str, platform: Option<Platform>) -> Error {
    let sample = platform.unwrap_or(Platform::Amd).sample_list();
    let failure = found.describe_failure();
    error(format!(
        "{NO_ARCH}: {failure}\nthe list comes from {origin}"
    ))
    .help(format!(
        "for one build, set `{ARCHS_VARIABLE}={sample}` or run `cargo hip build --arch {sample}`"
    ))
    .help(format!(
        "for this crate, put `archs = \"{sample}\"` under `[package.metadata.hip]` in Cargo.toml"
    ))
    .help(format!(
        "to keep `native` where there is a GPU, put `fallback-archs = \"{sample}\"` there instead"
    ))
}

fn none_for(platform: Platform, origin: &str) -> Error {
    let (vendor, sample) = (platform.vendor(), platform.sample_list());
    error(format!(
        "the platform is `{platform}`, but there is no {vendor} arch in the list from {origin}"
    ))
    .help(format!(
        "add some, such as `{sample}`: a list may hold both vendors' archs"
    ))
    .help("or unset `HIP_PLATFORM`, and the list selects the platform")
}
