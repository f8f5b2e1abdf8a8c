//! Whether every bundle has something for every GPU of a required arch.

use std::collections::BTreeSet;

use hip_toolchain::arch::{Arch, Platform};

use super::findings::{Findings, GapKind};
use crate::binary::archs::compatibility::{Fit, Gpu, entry_arch};
use crate::binary::names::some_of;

/// What one bundle has for a runtime to choose from.
#[derive(Debug)]
pub struct Offer {
    /// The bundle's index.
    pub bundle: usize,
    /// The archs of its entries, the empty ones aside.
    pub archs: Vec<String>,
    /// How a runtime comes by it.
    pub role: Role,
}

/// How a runtime comes by a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is registered, and has to serve the GPU itself.
    Loaded,
    /// It is the output of NVIDIA's device link. Where it has nothing for a GPU, and it never has
    /// PTX, the driver links the relocatable fatbins again.
    DeviceLinked,
    /// It is one of those relocatable fatbins.
    LinkInput,
    /// It never does.
    Unlinked,
}

impl Offer {
    fn choose(&self, gpu: &Gpu) -> Option<(usize, Fit)> {
        gpu.choose(self.archs.iter().map(String::as_str))
    }
}

/// The archs that a file sets out to serve.
pub fn own_archs(offers: &[Offer]) -> Vec<Arch> {
    let archs_of = |roles: &[Role]| -> BTreeSet<Arch> {
        let offers = offers.iter().filter(|offer| roles.contains(&offer.role));
        let names = offers.flat_map(|offer| &offer.archs);
        names.filter_map(|name| entry_arch(name)).collect()
    };
    let mut archs = archs_of(&[Role::Loaded, Role::DeviceLinked]);
    // NVIDIA's device runtime is among the inputs, with archs that the program was not built for.
    let mut inputs = archs_of(&[Role::LinkInput]);
    inputs.retain(|arch| arch.as_nvidia().is_some_and(|arch| arch.has_ptx()));
    inputs.retain(|arch| {
        Gpu::all_of(arch)
            .iter()
            .all(|gpu| relink(offers, gpu).is_some())
    });
    archs.extend(inputs.pop_first());
    archs.into_iter().collect()
}

/// Adds a gap for each bundle that leaves out a GPU of `arch`.
pub fn check(arch: &Arch, offers: &[Offer], findings: &mut Findings) {
    let gpus = Gpu::all_of(arch);
    let relinks: Vec<_> = gpus.iter().map(|gpu| relink(offers, gpu)).collect();
    for offer in offers {
        let mut unserved = Vec::new();
        for (gpu, &relinked) in gpus.iter().zip(&relinks) {
            let fit = match (offer.role, offer.choose(gpu)) {
                (Role::LinkInput | Role::Unlinked, _) => continue,
                (_, Some((entry, fit))) => {
                    findings.notes.extend(order_note(offer, gpu, entry));
                    Some(fit)
                }
                (Role::DeviceLinked, None) => relinked,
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
            let text = describe_gap(arch, offer, &unserved, is_whole);
            let (arch, bundle) = (arch.to_string(), Some(offer.bundle));
            findings.add(GapKind::MissingArch, Some(&arch), text, bundle, []);
        }
    }
}

/// The worst fit among the relocatable fatbins, if they all serve `gpu`.
fn relink(offers: &[Offer], gpu: &Gpu) -> Option<Fit> {
    let inputs = offers.iter().filter(|offer| offer.role == Role::LinkInput);
    let fits: Option<Vec<_>> = inputs.map(|offer| Some(offer.choose(gpu)?.1)).collect();
    fits?.into_iter().max()
}

fn describe_gap(arch: &Arch, offer: &Offer, unserved: &[&Gpu], is_whole: bool) -> String {
    let has = match offer.archs.is_empty() {
        true => "there is no machine code at all".to_owned(),
        false => format!("there is code for {}", offer.archs.join(", ")),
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

fn order_note(offer: &Offer, gpu: &Gpu, chosen: usize) -> Option<String> {
    let mut earlier = offer.archs[..chosen].iter();
    let generic = earlier.find(|arch| gpu.fit(arch) == Some(Fit::Generic))?;
    Some(format!(
        "{generic} comes before {} in a bundle, so ROCm 6.4 may load it instead",
        offer.archs[chosen]
    ))
}
