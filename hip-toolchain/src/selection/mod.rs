//! Selects the arch list that applies to a build, and resolves it to archs.

use std::collections::BTreeMap;

use camino::Utf8Path;

use crate::arch::{self, Arch, Item, List, Origin, Platform, Request, Wanted, platform_from_env};
use crate::discovery::{self, gpus};
use crate::error::{Error, Result};
use crate::manifest::Tables;
use crate::support::CollectVec;
use crate::support::env::Env;

/// The environment variable that overrides every other source of an arch list.
pub const ARCHS_VARIABLE: &str = "HIP_ARCHS";

/// Why no archs could be selected.
#[derive(Clone, Debug)]
pub enum SelectionError {
    /// The list is `native`, and there is neither a GPU nor a fallback. Some callers can do without archs.
    NoArchs(Error),
    /// A list, a variable or a manifest is wrong.
    Invalid(Error),
}

impl From<Error> for SelectionError {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

impl From<SelectionError> for Error {
    fn from(error: SelectionError) -> Self {
        let (SelectionError::NoArchs(error) | SelectionError::Invalid(error)) = error;
        error
    }
}

/// How an arch got into a list, lowest priority first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// Through a family or `all`.
    FamilyMember,
    /// Through `native` or its fallback.
    Native,
    Named,
}

/// What a build script has said of its archs.
#[derive(Clone, Debug, Default)]
pub struct FromBuilder {
    /// The argument of `Build::archs`.
    pub archs: Option<Vec<String>>,
    /// The argument of `Build::platform`.
    pub platform: Option<Platform>,
}

impl FromBuilder {
    /// Returns the platform that the script or else `HIP_PLATFORM` names. The script's counts first,
    /// since the crate's Rust code may be written for it.
    pub fn named_platform(&self, env: &Env) -> Result<Option<Platform>> {
        Ok(self.platform.or(platform_from_env(env)?))
    }
}

/// Selects a package's arch list and resolves it.
pub fn request(
    env: &Env,
    package_dir: &Utf8Path,
    from_builder: &FromBuilder,
) -> Result<Request, SelectionError> {
    let tables = Tables::read(env, package_dir)?;
    let platform = from_builder.named_platform(env)?;
    let list = list_in_force(env, platform, &tables, from_builder.archs.as_deref());
    resolve(env, package_dir, &list, &tables, platform)
}

/// Returns the arch list with the highest precedence, unresolved.
pub fn list_in_force(
    env: &Env,
    platform: Option<Platform>,
    tables: &Tables,
    from_builder: Option<&[String]>,
) -> List {
    let from = |name: &str, text| List::new(Origin::Variable(name.to_owned()), text);
    let variable = |name| env.get(name).map(|text| from(name, text));
    // Variables that were set for other AMD software say nothing about an NVIDIA build.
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
        .unwrap_or_else(|| List::new(Origin::Default, arch::NATIVE))
}

/// Resolves one list, for `platform` or else for the platform that the list implies.
pub fn resolve(
    env: &Env,
    package_dir: &Utf8Path,
    list: &List,
    tables: &Tables,
    platform: Option<Platform>,
) -> Result<Request, SelectionError> {
    let items = tables.expand(list)?;
    let mut origin = list.origin().to_string();
    let (mut for_native, mut is_fallback) = (Vec::new(), false);
    if items.contains(&Item::Native) {
        // The fallback is parsed even if there is a GPU, so that its author sees a mistake before
        // users do.
        let fallback = fallback_items(tables)?;
        let known_platform = platform.or(items.iter().any(is_for_amd).then_some(Platform::Amd));
        // An NVIDIA card in a machine with no CUDA must not keep the fallback from working.
        let is_amd_only = || fallback.is_some() && discovery::find_nvcc(env).is_err();
        let searched = known_platform.or_else(|| is_amd_only().then_some(Platform::Amd));
        let found = gpus::detect(env, package_dir, searched)?;
        if let Some(source) = &found.source {
            origin = format!("{origin}, with the GPUs from {source}");
            for_native = found.gpus.into_iter().map(Item::Arch).collect_vec();
        } else {
            let (fallback_origin, fallback) = fallback
                .ok_or_else(|| SelectionError::NoArchs(no_gpu(&found, &origin, known_platform)))?;
            origin = format!("{fallback_origin}, since {}", found.describe_failure());
            (for_native, is_fallback) = (fallback, true);
        }
    }
    let platform = platform.unwrap_or_else(|| {
        if items.iter().chain(&for_native).any(is_for_amd) {
            Platform::Amd
        } else {
            Platform::Nvidia
        }
    });
    let wanted = resolve_conflicts(priorities(&items, &for_native, platform))
        .map_err(|e| e.within(&origin))?;
    if wanted.is_empty() {
        return Err(none_for(platform, &origin).into());
    }
    Ok(Request {
        platform,
        written: list.origin().clone(),
        origin,
        is_fallback,
        wanted,
    })
}

fn fallback_items(tables: &Tables) -> Result<Option<(&Origin, Vec<Item>)>> {
    let Some(list) = tables.fallback_archs() else {
        return Ok(None);
    };
    let items = tables.expand(list)?;
    if items.contains(&Item::Native) {
        return Err(Error::arch(format!("{} contains `native`", list.origin()))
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

/// Returns each of the platform's archs once, with its highest priority.
fn priorities(named: &[Item], for_native: &[Item], platform: Platform) -> BTreeMap<Arch, Priority> {
    let mut priorities = BTreeMap::new();
    let named = named.iter().map(|item| (item, Priority::Named));
    for (item, priority) in named.chain(for_native.iter().map(|item| (item, Priority::Native))) {
        let (archs, priority) = match item {
            Item::Arch(arch) => (vec![arch.clone()], priority),
            Item::All => (
                arch::processors().map(|(_, arch)| arch).collect_vec(),
                Priority::FamilyMember,
            ),
            _ => (item.archs().to_vec(), Priority::FamilyMember),
        };
        for arch in archs.into_iter().filter(|arch| arch.platform() == platform) {
            let highest = priorities.entry(arch).or_insert(priority);
            *highest = priority.max(*highest);
        }
    }
    priorities
}

/// Returns archs that can share one bundle. Of two AMD target IDs that conflict, the one with the
/// higher priority stays. NVIDIA archs with the same number are merged.
fn resolve_conflicts(priorities: BTreeMap<Arch, Priority>) -> Result<Vec<Wanted>> {
    let mut wanted: Vec<Wanted> = Vec::new();
    for (arch, priority) in &priorities {
        let required = *priority != Priority::FamilyMember;
        match arch {
            Arch::Amd(id) => {
                let conflicts =
                    |other: &Arch| other.as_amd().is_some_and(|other| other.conflicts_with(id));
                let conflicting = priorities.iter().filter(|(other, _)| conflicts(other));
                match conflicting.max_by_key(|(_, priority)| **priority) {
                    Some((other, theirs)) if theirs == priority => {
                        return Err(conflict(arch, other));
                    }
                    Some((_, theirs)) if theirs > priority => continue,
                    _ => {}
                }
            }
            Arch::Nvidia(this) => {
                if let Some(Wanted {
                    arch: Arch::Nvidia(last),
                    required: was,
                }) = wanted.last_mut()
                {
                    if last.merge(this) {
                        *was |= required;
                        continue;
                    }
                }
            }
        }
        let arch = arch.clone();
        wanted.push(Wanted { arch, required });
    }
    Ok(wanted)
}

fn conflict(first: &Arch, second: &Arch) -> Error {
    Error::arch(format!(
        "`{first}` cannot be built beside `{second}`: \
         IDs for one processor must state the same features"
    ))
    .help("keep one of them: an ID that leaves a feature out loads with either setting")
    .help("or state the feature in both, once with `+` and once with `-`")
}

fn no_gpu(found: &gpus::Detection, origin: &str, platform: Option<Platform>) -> Error {
    let sample = platform.unwrap_or(Platform::Amd).sample_list();
    let failure = found.describe_failure();
    Error::arch(format!(
        "no arch to build for: {failure}\nthe list comes from {origin}"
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
    Error::arch(format!(
        "the platform is `{platform}`, but there is no {vendor} arch in the list from {origin}"
    ))
    .help(format!(
        "add some, such as `{sample}`: a list may hold both vendors' archs"
    ))
    .help("where neither `HIP_PLATFORM` nor `Build::platform` names one, the list selects the platform")
}

#[cfg(test)]
mod tests;
