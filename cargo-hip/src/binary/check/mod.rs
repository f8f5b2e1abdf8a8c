//! Checks that a file's GPU code will load, with every kernel, on the GPUs that it is meant for.

mod contents;
mod coverage;
mod findings;
mod host;
mod limited;

use std::collections::{BTreeMap, BTreeSet};

use hip_toolchain::Result;
use hip_toolchain::arch::Arch;
use serde::Serialize;

use self::findings::Findings;
pub use self::findings::{Gap, GapKind};
use self::host::Registrations;
use self::limited::Limited;
use crate::binary::container::{Binary, Form, Kind};
use crate::binary::limits;
use crate::binary::names::some_symbols;
use crate::units::count;

/// What the checks found.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// The archs that were checked.
    pub archs: Vec<String>,
    /// The number of bundles that were checked.
    pub bundles: usize,
    /// The distinct kernels in them. JSON has only their number.
    #[serde(serialize_with = "as_count")]
    pub kernels: BTreeSet<String>,
    /// How many of the host's registrations were found and checked.
    pub registrations: usize,
    /// The problems found. If there are none, the file passes.
    pub gaps: Vec<Gap>,
    /// For each arch, the mangled names of the kernels that `only_archs` has left out.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out: BTreeMap<String, BTreeSet<String>>,
    /// Remarks that are not failures, including what could not be checked.
    pub notes: BTreeSet<String>,
    /// Whether some processor has code for only some settings of `xnack` or `sramecc`.
    #[serde(skip)]
    pub depends_on_features: bool,
}

/// Checks `binary` for the `required` archs, or else for every arch that it has any code for.
pub fn verify(binary: &Binary<'_>, required: Option<&[Arch]>) -> Result<Verdict> {
    let host = host::registrations(binary)?;
    let limited = Limited::find(binary)?;
    let mut findings = Findings::default();
    let mut bundles = Vec::new();
    binary.for_each_bundle(|bundle, entries| {
        bundles.push(contents::check(
            bundle,
            entries,
            required,
            &host,
            &limited,
            &mut findings,
        )?);
        Ok(())
    })?;
    let archs = required.map_or_else(|| coverage::own_archs(&bundles), <[_]>::to_vec);
    limits::check_archs(archs.len())?;
    for arch in &archs {
        coverage::check(arch, &bundles, &mut findings);
    }
    check_host(binary, &host, &mut findings);
    if binary.kpack.is_empty() && (bundles.is_empty() || archs.is_empty() && !findings.has_gaps()) {
        findings.add(
            GapKind::NoCode,
            None,
            "the file holds no code for any GPU",
            None,
            [],
        );
    }
    for (arch, kernels) in &findings.left_out {
        let kernels = some_symbols(kernels.iter());
        (findings.notes).insert(format!("`only_archs` has left out of {arch}: {kernels}"));
    }
    let gaps = findings.take_gaps();
    Ok(Verdict {
        archs: archs.iter().map(Arch::to_string).collect(),
        bundles: binary.bundles.len(),
        kernels: findings.kernels,
        registrations: findings.registrations,
        gaps,
        left_out: findings.left_out,
        depends_on_features: findings.depends_on_features,
        notes: findings.notes,
    })
}

fn check_host(binary: &Binary<'_>, host: &Registrations, findings: &mut Findings) {
    for kpack in &binary.kpack {
        let text = format!("{kpack}, so it cannot be checked");
        findings.add(GapKind::NoCode, None, text, None, []);
    }
    for (member, symbol) in &host.unresolved {
        let user = member.as_deref().unwrap_or("the host code");
        let text = format!("{user} needs a symbol that only a device link defines");
        findings.add(GapKind::Unlinked, None, text, None, [symbol.clone()]);
    }
    if !host.unregistered.is_empty() {
        let text = "no device link has added the code that registers these kernels";
        findings.add(
            GapKind::Unlinked,
            None,
            text,
            None,
            host.unregistered.clone(),
        );
    }
    let is_offload = |form: &Form| matches!(form, Form::Plain | Form::Compressed(_));
    let offload_bundles = binary.bundles.iter().filter(|b| is_offload(&b.form));
    let starts: BTreeSet<_> = offload_bundles.map(|bundle| bundle.offset).collect();
    for offset in host.bundles.difference(&starts) {
        let text = format!("the host registers a bundle at offset {offset}, and none starts there");
        findings.add(GapKind::Unloadable, None, text, None, []);
    }
    if host.units_read < host.units {
        findings.notes.insert(format!(
            "not checked: the kernels that the host registers in {} of {}, \
             since only x86-64 constructors of the shapes that clang writes can be read",
            host.units - host.units_read,
            count(host.units, "translation unit"),
        ));
    }
    let has_fatbins = binary
        .bundles
        .iter()
        .any(|b| matches!(b.form, Form::Fatbin { .. }));
    if has_fatbins && binary.kind != Kind::Fatbin {
        let note = "not checked: the kernels that the host registers with NVIDIA's runtime";
        findings.notes.insert(note.to_owned());
    }
}

fn as_count<S: serde::Serializer>(set: &BTreeSet<String>, out: S) -> Result<S::Ok, S::Error> {
    set.len().serialize(out)
}
