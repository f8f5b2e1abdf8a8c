//! `inspect --json`.

use hip_toolchain::Result;
use hip_toolchain::format::bundle::{self, Method};
use serde::Serialize;

use super::inspection::{Inspection, Kernel};
use crate::binary::archs::summary::{self, ArchTotal};
use crate::binary::code::Format;
use crate::binary::container::kpack::Kpack;
use crate::binary::container::{Bundle, Entry, Form, Kind, OpenBundle};
use crate::output::{Lazily, Output};

#[derive(Serialize)]
struct Document<'a, Bundles> {
    file: &'a str,
    kind: Kind,
    size: usize,
    archs: Vec<ArchTotal>,
    kpack: &'a [Kpack],
    bundles: Bundles,
}

#[derive(Serialize)]
struct BundleRecord<'a> {
    index: usize,
    member: Option<&'a str>,
    form: &'static str,
    relocatable: bool,
    offset: usize,
    size: usize,
    compression: Option<Compression>,
    entries: Vec<EntryRecord>,
    /// The host's entry, and any other that HIP skips.
    other_entries: Vec<Location>,
}

#[derive(Serialize)]
struct Compression {
    version: u16,
    method: &'static str,
    expanded_size: u64,
}

#[derive(Serialize)]
struct EntryRecord {
    arch: String,
    #[serde(flatten)]
    location: Location,
    format: Format,
    code_object_version: Option<u16>,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Location {
    id: Option<String>,
    offset: Option<usize>,
    size: usize,
}

pub fn print(inspection: &Inspection<'_>, out: &Output) -> Result<()> {
    let binary = inspection.binary;
    // This reads every bundle, so that a damaged one is an error before any JSON is printed.
    let archs = summary::by_arch(binary)?;
    if inspection.wants_details() {
        binary.for_each_bundle(|_, entries| {
            let check = |entry: &Entry<'_>| entry.with_code(|code| code.resources().map(drop));
            inspection
                .archs
                .select(entries)
                .into_iter()
                .try_for_each(check)
        })?;
    }
    out.json(&Document {
        file: inspection.args.file.as_str(),
        kind: binary.kind,
        size: binary.bytes.len(),
        archs,
        kpack: &binary.kpack,
        bundles: Lazily(|| binary.bundles.iter().map(|b| bundle_record(inspection, b))),
    })
}

fn bundle_record<'a>(inspection: &Inspection<'_>, bundle: &'a Bundle) -> Result<BundleRecord<'a>> {
    let open = bundle.open()?;
    let entries = open.entries()?;
    let entries = inspection.archs.select(&entries).into_iter();
    Ok(BundleRecord {
        index: bundle.index,
        member: bundle.member.as_deref(),
        form: match bundle.form {
            Form::Plain | Form::Compressed(_) => "offload-bundle",
            Form::Bare(_) => "code-object",
            Form::Rdc(_) => "rdc-object",
            Form::Fatbin { .. } => "fatbin",
        },
        relocatable: bundle.is_relocatable(),
        offset: bundle.offset,
        size: bundle.bytes.len(),
        compression: compression(&bundle.form),
        entries: entries
            .map(|e| entry_record(inspection, e))
            .collect::<Result<_>>()?,
        other_entries: other_entries(&open)?,
    })
}

fn compression(form: &Form<'_>) -> Option<Compression> {
    let Form::Compressed(header) = form else {
        return None;
    };
    Some(Compression {
        version: header.version,
        method: match header.method {
            Method::Zlib => "zlib",
            Method::Zstd => "zstd",
        },
        expanded_size: header.raw_size,
    })
}

fn entry_record(inspection: &Inspection<'_>, entry: &Entry<'_>) -> Result<EntryRecord> {
    entry.with_code(|code| {
        Ok(EntryRecord {
            arch: entry.arch.clone(),
            location: Location {
                id: entry.id.map(str::to_owned),
                offset: entry.offset,
                size: entry.bytes.len(),
            },
            format: code.format,
            code_object_version: code.version(),
            kernels: inspection.kernels(code)?,
        })
    })
}

fn other_entries(open: &OpenBundle<'_>) -> Result<Vec<Location>> {
    let rows = open.table()?.into_iter();
    let skipped = rows.filter(|row| bundle::target_id(row.id).is_none());
    let location = |row: bundle::Entry<'_>| Location {
        id: Some(row.id.to_owned()),
        offset: open.file_offset(row.bytes),
        size: row.bytes.len(),
    };
    Ok(skipped.map(location).collect())
}
