//! Checks the inside of one bundle: its table, its code objects and their kernels.

use std::collections::BTreeSet;

use hip_toolchain::Result;
use hip_toolchain::arch::Arch;
use hip_toolchain::format::bundle;

use super::coverage::{BundleArchs, Role};
use super::findings::{Findings, GapKind};
use super::host::Registrations;
use super::limited::Limited;
use crate::binary::archs::compatibility::{Gpu, entry_arch};
use crate::binary::code::{Code, Format};
use crate::binary::container::{Bundle, Entry, Form, compressed};

/// Checks the entries that the `required` archs would load, or else all of them.
pub fn check(
    bundle: &Bundle<'_>,
    entries: &[Entry<'_>],
    required: Option<&[Arch]>,
    host: &Registrations,
    limited: &Limited,
    findings: &mut Findings,
) -> Result<BundleArchs> {
    let entries: Vec<_> = entries.iter().filter(|e| !e.bytes.is_empty()).collect();
    let available = BundleArchs {
        bundle: bundle.index,
        archs: entries.iter().map(|entry| entry.arch.clone()).collect(),
        is_limited: limited.bundles.contains(&bundle.index),
        role: match bundle.form {
            Form::Rdc(_) => Role::Unlinked,
            Form::Fatbin { relocatable: true } => Role::LinkInput,
            _ if host.device_linked_fatbins.contains(&bundle.offset) => Role::DeviceLinked,
            _ => Role::Loaded,
        },
    };
    let mut check = Check {
        bundle,
        limited,
        findings,
    };
    match available.role {
        Role::Unlinked => {
            let object = bundle.member.as_deref().unwrap_or("the object");
            let text = format!("{object} was compiled with -fgpu-rdc, and no device link followed");
            check.fault(GapKind::Unlinked, None, text, []);
        }
        // After a device link of PTX alone, the relocatable fatbins are the only record of the
        // kernels.
        Role::LinkInput
            if available
                .archs
                .iter()
                .all(|arch| arch.starts_with("compute_")) =>
        {
            check.entries(&entries, &BTreeSet::new(), None)?;
        }
        Role::LinkInput => {}
        Role::Loaded | Role::DeviceLinked => {
            check.container()?;
            let registered = host.kernels.get(&bundle.offset);
            check.entries(&entries, &loaded_entries(&available, required), registered)?;
        }
    }
    Ok(available)
}

fn loaded_entries(available: &BundleArchs, required: Option<&[Arch]>) -> BTreeSet<usize> {
    let Some(required) = required else {
        return (0..available.archs.len()).collect();
    };
    let gpus = required.iter().flat_map(Gpu::all_of);
    let choose = |gpu: Gpu| gpu.choose(available.archs.iter().map(String::as_str));
    gpus.filter_map(choose).map(|(index, _)| index).collect()
}

struct Check<'c> {
    bundle: &'c Bundle<'c>,
    limited: &'c Limited,
    findings: &'c mut Findings,
}

impl Check<'_> {
    fn container(&mut self) -> Result<()> {
        let open = self.bundle.open()?;
        let table_size = bundle::table_size_of(open.table()?.iter().map(|row| row.id.len()));
        match self.bundle.form {
            Form::Plain if table_size > bundle::MAX_TABLE_BYTES => {
                let most = bundle::MAX_TABLE_BYTES;
                let text =
                    format!("the table has {table_size} bytes, and the runtime reads {most}");
                self.fault(GapKind::Unloadable, None, text, []);
            }
            Form::Compressed(header) => {
                if header.hash != compressed::hash(&open.bytes) {
                    let text = "the compressed code does not match its hash";
                    self.fault(GapKind::Unloadable, None, text, []);
                }
                self.findings.notes.insert(format!(
                    "bundles are compressed in version {} of the format, which {}",
                    header.version,
                    match header.version {
                        1 => "ROCm 6.2 to 6.4 misread, and earlier releases do not read",
                        2 => "ROCm reads from 6.2",
                        _ => "needs ROCm 7",
                    }
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn entries(
        &mut self,
        entries: &[&Entry<'_>],
        loaded: &BTreeSet<usize>,
        registered: Option<&BTreeSet<String>>,
    ) -> Result<()> {
        let (mut lists, mut left_out) = (Vec::new(), Vec::new());
        for (index, entry) in entries.iter().enumerate() {
            let kernels = entry.with_code(|code| {
                if loaded.contains(&index) {
                    self.code(&entry.arch, code)?;
                }
                left_out.push(BTreeSet::from_iter(code.left_out()?));
                code.kernels()
            })?;
            lists.extend(kernels.map(|kernels| (index, BTreeSet::from_iter(kernels))));
        }
        let all: BTreeSet<_> = lists.iter().flat_map(|(_, list)| list).cloned().collect();
        for (index, kernels) in lists.iter().filter(|(index, _)| loaded.contains(index)) {
            let arch = &entries[*index].arch;
            let absent = &all - kernels;
            let (on_purpose, lost) = absent.into_iter().partition(|name| {
                left_out[*index].contains(name) || self.limited.kernels.contains(name)
            });
            let text = format!("{arch} lacks kernels that other archs have");
            self.lacks(GapKind::MissingKernel, Some(arch), text, lost);
            self.findings.leave_out(arch, on_purpose);
        }
        if let Some(registered) = registered.filter(|_| !lists.is_empty()) {
            let text = "the host registers kernels here that no arch has".to_owned();
            let (on_purpose, lost) = ((registered - &all).into_iter())
                .partition(|name| left_out.iter().any(|names| names.contains(name)));
            self.lacks(GapKind::WrongBundle, None, text, lost);
            for &index in loaded {
                (self.findings).leave_out(&entries[index].arch, BTreeSet::clone(&on_purpose));
            }
            self.findings.registrations += registered.len();
        }
        self.findings.kernels.extend(all);
        Ok(())
    }

    fn code(&mut self, arch: &str, code: &Code<'_>) -> Result<()> {
        match code.format {
            Format::CodeObject => {
                let text = format!("the code for {arch} needs symbols that it does not define");
                self.lacks(GapKind::Unlinked, Some(arch), text, code.undefined()?);
                if let Some(text) = mislabelled(arch, code) {
                    self.fault(GapKind::Unloadable, Some(arch), text, []);
                }
            }
            // SPIR-V needs no device link: the runtime compiles and links it at load time.
            _ if arch == bundle::SPIRV => {
                let note = "not checked: the kernels in SPIR-V";
                self.findings.notes.insert(note.to_owned());
            }
            Format::Bitcode | Format::Relocatable => {
                let text = format!(
                    "the entry for {arch} is {}, which needs a device link",
                    code.format
                );
                self.fault(GapKind::Unlinked, Some(arch), text, []);
            }
            Format::Cubin | Format::Ptx if matches!(entry_arch(arch), Some(Arch::Nvidia(_))) => {}
            _ if entry_arch(arch).is_none() => {}
            _ => {
                let text = format!("the entry for {arch} holds nothing that its GPUs can load");
                self.fault(GapKind::Unloadable, Some(arch), text, []);
            }
        }
        Ok(())
    }

    fn lacks(&mut self, kind: GapKind, arch: Option<&str>, text: String, names: BTreeSet<String>) {
        if !names.is_empty() {
            self.fault(kind, arch, text, names);
        }
    }

    fn fault(
        &mut self,
        kind: GapKind,
        arch: Option<&str>,
        text: impl Into<String>,
        symbols: impl IntoIterator<Item = String>,
    ) {
        self.findings
            .add(kind, arch, text, Some(self.bundle.index), symbols);
    }
}

/// Returns why a GPU that matches the entry's ID would reject the code object in it, if it would.
fn mislabelled(arch: &str, code: &Code<'_>) -> Option<String> {
    let label = entry_arch(arch)?;
    let needed = label.as_amd()?.min_code_object_version().map(u16::from);
    if let Some((needed, version)) = needed
        .zip(code.version())
        .filter(|(needed, has)| has < needed)
    {
        return Some(format!(
            "{arch} needs code object version {needed}, and has {version}"
        ));
    }
    // Before code object version 4 the header had no "any" setting for features, so only the
    // processor is compared.
    let actual = code.amd_target()?;
    let actual = match code.version() < Some(4) {
        true => actual.split(':').next()?,
        false => &actual,
    };
    let loads = Gpu::all_of(&label)
        .iter()
        .all(|gpu| gpu.fit(actual).is_some());
    (!loads).then(|| format!("the entry for {arch} holds code for {actual}"))
}
