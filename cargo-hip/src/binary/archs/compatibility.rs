//! Which entry of a bundle a GPU would load, by the rules of each vendor's runtime.

use std::collections::BTreeSet;
use std::fmt;

use hip_toolchain::arch::{Arch, NVIDIA_PROCESSORS, NvidiaArch, PROCESSORS, Platform, TargetId};
use hip_toolchain::format::bundle::SPIRV;

/// The compute capabilities of Jetson GPUs, which run neither another arch's machine code nor
/// desktop programs.
const TEGRA: [u16; 4] = [53, 62, 72, 87];

/// A placeholder capability for NVIDIA's future GPUs, which can run only PTX.
const LATER: u16 = u16::MAX;

/// One GPU, as a runtime sees it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gpu {
    /// A processor, with a setting for each feature that it has.
    Amd(TargetId),
    /// A compute capability.
    Nvidia(u16),
}

/// How well an entry suits a GPU. The runtime loads the entry with the lowest value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Machine code for this GPU, or for an NVIDIA GPU this many minor versions older.
    Machine(u16),
    /// Machine code for the GPU's generic target.
    Generic,
    /// SPIR-V or PTX, compiled at load time, for a GPU this much older.
    Compiled(u16),
}

/// Returns the arch of an entry, if a runtime would understand its name.
pub fn entry_arch(name: &str) -> Option<Arch> {
    const MAX_NAME_BYTES: usize = 64;
    // Parsing an `Arch` also accepts product names and upper case, which a runtime does not.
    let is_own_name = name.starts_with("gfx") || entry_platform(name) == Platform::Nvidia;
    let is_plain = name.len() <= MAX_NAME_BYTES && !name.contains(char::is_uppercase);
    (is_own_name && is_plain).then(|| name.parse().ok())?
}

/// Returns the vendor whose GPUs an entry is for.
pub fn entry_platform(name: &str) -> Platform {
    let is_nvidia = ["sm_", "compute_", "lto_"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    if is_nvidia {
        Platform::Nvidia
    } else {
        Platform::Amd
    }
}

/// Returns a sort key that orders entries like arch lists: old to new, with generic targets last.
pub fn entry_order(name: &str) -> impl Ord + use<> {
    let arch = entry_arch(name);
    (arch.is_none(), arch, name.to_owned())
}

/// Returns whether `entry` has the processor of `arch`, and every feature setting that `arch`
/// specifies.
pub fn is_named(arch: &Arch, entry: &str) -> bool {
    match (arch, entry_arch(entry)) {
        (Arch::Amd(named), Some(Arch::Amd(id))) => named.covers(&id),
        (_, own) => own.as_ref() == Some(arch),
    }
}

/// Returns the indexes of the entries that `arch` names, or else of those that its GPUs would load.
pub fn entries_for(arch: &Arch, entries: &[&str]) -> BTreeSet<usize> {
    let named = (0..entries.len()).filter(|&index| is_named(arch, entries[index]));
    let mut found: BTreeSet<_> = named.collect();
    // An AMD processor may have its own code for one setting of a feature, and generic for the other.
    if found.is_empty() || arch.as_amd().is_some_and(|id| !id.is_generic()) {
        let choose = |gpu: &Gpu| Some(gpu.choose(entries.iter().copied())?.0);
        found.extend(Gpu::all_of(arch).iter().filter_map(choose));
    }
    found
}

impl Gpu {
    /// Returns every GPU that code built for `arch` alone runs on.
    pub fn all_of(arch: &Arch) -> Vec<Self> {
        match arch {
            Arch::Amd(id) => amd_gpus(id).into_iter().map(Self::Amd).collect(),
            Arch::Nvidia(arch) => nvidia_gpus(arch).into_iter().map(Self::Nvidia).collect(),
        }
    }

    /// Returns the index of the entry that this GPU would load, and how well it suits.
    pub fn choose<'a>(&self, entries: impl Iterator<Item = &'a str>) -> Option<(usize, Fit)> {
        let fits = entries.enumerate();
        fits.filter_map(|(index, entry)| Some((index, self.fit(entry)?)))
            .min_by_key(|&(_, fit)| fit)
    }

    /// Returns how well the entry with this name suits, or `None` if this GPU cannot load it.
    pub fn fit(&self, entry: &str) -> Option<Fit> {
        match self {
            Self::Amd(_) if entry == SPIRV => Some(Fit::Compiled(0)),
            Self::Amd(gpu) => amd_fit(gpu, entry),
            Self::Nvidia(gpu) => nvidia_fit(*gpu, entry_arch(entry)?.as_nvidia()?),
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amd(id) => id.fmt(f),
            Self::Nvidia(LATER) => f.write_str("later GPUs"),
            Self::Nvidia(capability) => write!(f, "sm_{capability}"),
        }
    }
}

/// Expands a generic target to its processors, and an unspecified feature to both of its settings.
fn amd_gpus(id: &TargetId) -> Vec<TargetId> {
    let is_meant = |name, generic| match id.is_generic() {
        true => generic == Some(id.processor()),
        false => name == id.processor(),
    };
    let mut gpus = Vec::new();
    for processor in PROCESSORS.iter().filter(|p| is_meant(p.name, p.generic())) {
        let mut names = vec![processor.name.to_owned()];
        for &feature in processor.features {
            let settings = [(false, '-'), (true, '+')].into_iter();
            let allowed = settings.filter(|&(on, _)| !id.features().any(|f| f == (feature, !on)));
            let with = |name| {
                allowed
                    .clone()
                    .map(move |(_, sign)| format!("{name}:{feature}{sign}"))
            };
            names = names.iter().flat_map(with).collect();
        }
        gpus.extend(
            names
                .iter()
                .filter_map(|name| name.parse::<TargetId>().ok()),
        );
    }
    // For a processor that is newer than our table, only the specified features are known.
    if gpus.is_empty() {
        vec![id.clone()]
    } else {
        gpus
    }
}

fn amd_fit(gpu: &TargetId, entry: &str) -> Option<Fit> {
    let processor = entry.split(':').next()?;
    let fit = if processor == gpu.processor() {
        Fit::Machine(0)
    } else {
        (gpu.known()?.generic()? == processor).then_some(Fit::Generic)?
    };
    let agrees = |stated| gpu.features().any(|setting| setting == stated);
    entry_arch(entry)?
        .as_amd()?
        .features()
        .all(agrees)
        .then_some(fit)
}

fn nvidia_gpus(arch: &NvidiaArch) -> Vec<u16> {
    let mut gpus = vec![arch.capability()];
    if arch.has_ptx() {
        let known = NVIDIA_PROCESSORS
            .iter()
            .map(|known| known.arch().capability());
        let later = known.chain([LATER]).filter(|&gpu| gpu > arch.capability());
        gpus.extend(later.filter(|gpu| !TEGRA.contains(gpu) && is_in_reach(*gpu, arch)));
    }
    gpus
}

/// Returns whether the suffix of `code` allows `gpu`: `a` means one GPU, and `f` one major version.
fn is_in_reach(gpu: u16, code: &NvidiaArch) -> bool {
    match code.number().chars().next_back() {
        Some('a') => gpu == code.capability(),
        Some('f') => gpu / 10 == code.capability() / 10,
        _ => true,
    }
}

fn nvidia_fit(gpu: u16, code: &NvidiaArch) -> Option<Fit> {
    let age = gpu.checked_sub(code.capability())?;
    if !is_in_reach(gpu, code) {
        return None;
    }
    if code.has_ptx() {
        return Some(Fit::Compiled(age));
    }
    let is_compatible = age == 0 || (gpu / 10 == code.capability() / 10 && !TEGRA.contains(&gpu));
    is_compatible.then_some(Fit::Machine(age))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The entry that each GPU of `arch` loads, or `-`, without repeats.
    fn chosen(arch: &str, entries: &str) -> String {
        let entries: Vec<_> = entries.split(' ').collect();
        let gpus = Gpu::all_of(&arch.parse().unwrap());
        let choose = |gpu: &Gpu| {
            gpu.choose(entries.iter().copied())
                .map_or("-", |c| entries[c.0])
        };
        let mut names: Vec<_> = gpus.iter().map(choose).collect();
        names.dedup();
        names.join(" ")
    }

    #[test]
    fn amd_gpus_take_their_own_code_then_generic_code_then_spirv() {
        for (arch, entries, expected) in [
            ("gfx90a", "gfx908 gfx90a", "gfx90a"),
            (
                "gfx90a:xnack+",
                "gfx90a:xnack- gfx90a:xnack+",
                "gfx90a:xnack+",
            ),
            ("gfx90a:sramecc+", "gfx90a:xnack-", "gfx90a:xnack- -"),
            ("gfx1031", "gfx1030", "-"),
            ("gfx1100", "gfx11-generic gfx1100", "gfx1100"),
            (
                "gfx1101",
                "amdgcnspirv gfx11-generic gfx1100",
                "gfx11-generic",
            ),
            ("gfx90a", "gfx9-generic amdgcnspirv", "amdgcnspirv"),
            ("gfx1170", "gfx11-generic", "-"),
            ("gfx12-generic", "gfx1200", "gfx1200 -"),
            ("gfx1999", "gfx1999", "gfx1999"),
            ("gfx942", "mi300x GFX942", "-"),
        ] {
            assert_eq!(chosen(arch, entries), expected, "{arch} in {entries}");
        }
    }

    #[test]
    fn an_arch_keeps_the_generic_code_that_it_still_needs() {
        let entries = ["gfx942:xnack+", "gfx950", "gfx9-4-generic"];
        let kept = |arch: &str| Vec::from_iter(entries_for(&arch.parse().unwrap(), &entries));
        assert_eq!(kept("gfx942"), [0, 2]);
        assert_eq!(kept("gfx942:xnack+"), [0]);
        assert_eq!(kept("gfx9-4-generic"), [2]);
    }

    #[test]
    fn nvidia_gpus_take_machine_code_of_their_major_version_then_older_ptx() {
        for (arch, entries, expected) in [
            ("sm_89", "sm_80 sm_86 compute_89 sm_90", "sm_86"),
            ("sm_80", "sm_86 compute_86", "-"),
            ("sm_90", "sm_89", "-"),
            ("sm_87", "sm_80", "-"),
            ("sm_90", "compute_75 compute_80 sm_80", "compute_80"),
            ("sm_100", "compute_90a sm_90a", "-"),
            ("sm_103", "sm_100f", "sm_100f"),
            ("sm_120", "compute_100f", "-"),
            ("sm_90+ptx", "sm_90", "sm_90 -"),
            ("sm_90+ptx", "sm_90 compute_90", "sm_90 compute_90"),
            ("sm_90", "gfx90a amdgcnspirv lto_90", "-"),
        ] {
            assert_eq!(chosen(arch, entries), expected, "{arch} in {entries}");
        }
    }
}
