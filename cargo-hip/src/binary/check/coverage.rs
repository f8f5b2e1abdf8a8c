//! Checks that every bundle has an entry for every GPU of a required arch.

use std::collections::BTreeSet;

use hip_toolchain::arch::{Arch, Platform};

use super::findings::{Findings, GapKind};
use crate::binary::archs::compatibility::{Fit, Gpu, entry_arch};
use crate::binary::names::some_of;

/// The archs of one bundle, from which a runtime chooses.
#[derive(Debug)]
pub struct BundleArchs {
    /// The bundle's index.
    pub bundle: usize,
    /// The archs of its non-empty entries.
    pub archs: Vec<String>,
    /// Whether it has the code of a file that nvcc compiled for fewer archs on purpose.
    pub is_limited: bool,
    /// How the runtime uses the bundle.
    pub role: Role,
}

/// How the runtime uses a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The bundle is registered, and must have code for the GPU itself.
    Loaded,
    /// The output of NVIDIA's device link, which never has PTX. If it has no code for a GPU, the
    /// driver links the relocatable fatbins again.
    DeviceLinked,
    /// A relocatable fatbin: an input of NVIDIA's device link.
    LinkInput,
    /// Relocatable AMD code, which no runtime loads.
    Unlinked,
}

impl BundleArchs {
    fn choose(&self, gpu: &Gpu) -> Option<(usize, Fit)> {
        gpu.choose(self.archs.iter().map(String::as_str))
    }
}

/// Returns the archs that a file was evidently built for.
pub fn own_archs(bundles: &[BundleArchs]) -> Vec<Arch> {
    // A file that is for none of the build's archs has code for another, which nvcc cannot do without.
    let is_limited = |it: &BundleArchs| it.role == Role::Loaded && it.is_limited;
    let is_exempt = |it: &BundleArchs| is_limited(it) && !bundles.iter().all(is_limited);
    let archs_of = |roles: &[Role]| -> BTreeSet<Arch> {
        let bundles = (bundles.iter())
            .filter(|available| roles.contains(&available.role) && !is_exempt(available));
        let names = bundles.flat_map(|available| &available.archs);
        names.filter_map(|name| entry_arch(name)).collect()
    };
    let mut archs = archs_of(&[Role::Loaded, Role::DeviceLinked]);
    // NVIDIA's device runtime is among the inputs, with archs that the program was not built for.
    let mut inputs = archs_of(&[Role::LinkInput]);
    inputs.retain(|arch| arch.as_nvidia().is_some_and(|arch| arch.has_ptx()));
    inputs.retain(|arch| {
        Gpu::all_of(arch)
            .iter()
            .all(|gpu| relink(bundles, gpu).is_some())
    });
    archs.extend(inputs.pop_first());
    archs.into_iter().collect()
}

/// Adds a gap for each bundle that leaves out a GPU of `arch`.
pub fn check(arch: &Arch, bundles: &[BundleArchs], findings: &mut Findings) {
    let gpus = Gpu::all_of(arch);
    let relinks: Vec<_> = gpus.iter().map(|gpu| relink(bundles, gpu)).collect();
    for available in bundles {
        let mut unserved = Vec::new();
        for (gpu, &relinked) in gpus.iter().zip(&relinks) {
            let fit = match (available.role, available.choose(gpu)) {
                (Role::LinkInput | Role::Unlinked, _) => continue,
                (_, Some((entry, fit))) => {
                    findings.notes.extend(order_note(available, gpu, entry));
                    Some(fit)
                }
                (Role::DeviceLinked, None) => relinked,
                (Role::Loaded, None) if available.is_limited => {
                    let note = format!("`only_archs` has left a file out of {arch}");
                    findings.notes.insert(note);
                    continue;
                }
                (Role::Loaded, None) => None,
            };
            match fit {
                Some(fit) => findings.notes.extend(fit_note(arch, gpu, fit)),
                None => unserved.push(gpu),
            }
        }
        if !unserved.is_empty() {
            let is_whole = unserved.len() == gpus.len();
            findings.depends_on_features |=
                !is_whole && arch.as_amd().is_some_and(|id| !id.is_generic());
            let text = describe_gap(arch, available, &unserved, is_whole);
            let (arch, bundle) = (arch.to_string(), Some(available.bundle));
            findings.add(GapKind::MissingArch, Some(&arch), text, bundle, []);
        }
    }
}

/// Returns the worst fit among the relocatable fatbins, or `None` unless they all have code for
/// `gpu`.
fn relink(bundles: &[BundleArchs], gpu: &Gpu) -> Option<Fit> {
    let inputs = bundles
        .iter()
        .filter(|available| available.role == Role::LinkInput && !available.is_limited);
    let fits: Option<Vec<_>> = inputs
        .map(|available| Some(available.choose(gpu)?.1))
        .collect();
    fits?.into_iter().max()
}

fn describe_gap(arch: &Arch, available: &BundleArchs, unserved: &[&Gpu], is_whole: bool) -> String {
    let has = match available.archs.is_empty() {
        true => "there is no machine code at all".to_owned(),
        false => format!("there is code for {}", available.archs.join(", ")),
    };
    if is_whole {
        return format!("no code for {arch}; {has}");
    }
    let gpus = some_of(unserved.iter().map(ToString::to_string));
    format!("{arch} is served only in part, with no code for {gpus}; {has}")
}

fn fit_note(arch: &Arch, gpu: &Gpu, fit: Fit) -> Option<String> {
    let is_asked_for = |cap| {
        arch.as_nvidia()
            .is_some_and(|a| a.has_machine_code() && a.capability() == cap)
    };
    let how = match (fit, arch.platform(), gpu) {
        (Fit::Generic, ..) => "generic code, which ROCm loads from 6.4",
        (Fit::Compiled(_), Platform::Amd, _) => "SPIR-V, which ROCm compiles at load time from 6.4",
        (Fit::Compiled(_), _, &Gpu::Nvidia(cap)) if is_asked_for(cap) => {
            "PTX, which the driver compiles at load time"
        }
        _ => return None,
    };
    Some(format!("{arch} is served by {how}"))
}

fn order_note(available: &BundleArchs, gpu: &Gpu, chosen: usize) -> Option<String> {
    let mut earlier = available.archs[..chosen].iter();
    let generic = earlier.find(|arch| gpu.fit(arch) == Some(Fit::Generic))?;
    Some(format!(
        "{generic} comes before {} in a bundle, so ROCm 6.4 may load it instead",
        available.archs[chosen]
    ))
}
