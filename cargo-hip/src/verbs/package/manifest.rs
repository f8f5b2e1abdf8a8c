//! The `manifest.json` of an archive. Nothing in it depends on the time or on a local path.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::Result;
use hip_toolchain::arch::Platform;
use hip_toolchain::format::dynamic::Dynamic;
use hip_toolchain::report::Report;
use serde::Serialize;

use super::checksum::sha256;
use super::variants::Variant;
use crate::binary::archs::summary;
use crate::binary::container::{Binary, Form};
use crate::binary::elf::{Elf, is_elf};
use crate::binary::input::Input;
use crate::binary::{check, names};
use crate::cargo::Package;
use crate::output::Output;
use crate::verbs::verify::require_no_gaps;

/// The version of the manifest's format. Adding a field does not change it.
const SCHEMA: u32 = 1;

/// What CUDA's runtime loads, and all that a program needs if that is linked statically.
const NVIDIA_DRIVER: &str = "libcuda.so.1";

/// A file, and its place in the archive.
#[derive(Debug)]
pub struct Shipped {
    pub source: Utf8PathBuf,
    pub path: String,
    pub content: Content,
}

/// What a shipped file is, which says how it is verified.
#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    /// A program or library, which has to serve all of the archive's archs.
    Linked,
    /// A module that was built for these archs.
    Module(Vec<String>),
    /// A file that the build did not make, such as a licence.
    Document,
}

impl Shipped {
    pub fn linked(folder: &str, source: &Utf8Path) -> Self {
        Self {
            source: source.to_owned(),
            path: format!("{folder}/{}", source.file_name().unwrap_or_default()),
            content: Content::Linked,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Manifest {
    schema: u32,
    pub name: String,
    pub version: String,
    pub target: String,
    platform: String,
    pub archs: Vec<String>,
    kernels: Vec<Kernel>,
    toolchain: Toolchain,
    runtime: Runtime,
    files: Vec<FileRecord>,
}

#[derive(Debug, Serialize)]
struct Kernel {
    name: String,
    demangled: String,
}

#[derive(Debug, Serialize)]
struct Toolchain {
    compilers: BTreeSet<String>,
    cargo_hip: &'static str,
}

#[derive(Debug, Serialize)]
struct Runtime {
    /// The shared library that has to be installed.
    library: Option<String>,
    /// The file that the build linked with, whose name has its whole version.
    built_with: Option<String>,
    /// The first ROCm release that loads every format used.
    formats_need_rocm: Option<String>,
}

#[derive(Debug, Serialize)]
struct FileRecord {
    path: String,
    size: usize,
    sha256: String,
    /// The file's `DT_NEEDED` libraries.
    needs: Vec<String>,
    /// For a module, the archs that it has code for.
    #[serde(skip_serializing_if = "Option::is_none")]
    archs: Option<Vec<String>>,
}

impl Manifest {
    /// Verifies `files` for the variant's archs, and describes them. Returns `None` if none has GPU
    /// code.
    pub fn verified(
        package: &Package,
        files: &[Shipped],
        variant: &Variant,
        reports: &[Report],
        out: &Output,
    ) -> Result<Option<Self>> {
        let (mut records, mut kernels, mut rocm) = (Vec::new(), None, None);
        for file in files {
            let input = Input::open(&file.source)?;
            let required = match &file.content {
                Content::Linked => variant.archs.clone(),
                Content::Module(archs) => {
                    archs.iter().map(|it| it.parse()).collect::<Result<_>>()?
                }
                Content::Document => {
                    records.push(file_record(file, input.bytes())?);
                    continue;
                }
            };
            let verdict = input.with_binary(|binary| {
                records.push(file_record(file, binary.bytes)?);
                rocm = rocm.max(first_rocm_to_load(binary)?);
                let has_code = !binary.bundles.is_empty();
                has_code
                    .then(|| check::verify(binary, Some(&required)))
                    .transpose()
            })?;
            let Some(verdict) = verdict else {
                out.note(format_args!("{} has no bundle to verify", file.path));
                continue;
            };
            verdict
                .notes
                .iter()
                .for_each(|note| out.note(format_args!("{}: {note}", file.path)));
            require_no_gaps(&verdict, file.source.as_str())?;
            out.status(
                "Verified",
                format_args!("{} for {}", file.path, verdict.archs.join(", ")),
            );
            kernels
                .get_or_insert_with(BTreeSet::new)
                .extend(verdict.kernels);
        }
        let Some(kernels) = kernels else {
            return Ok(None);
        };
        records.sort_by(|a, b| a.path.cmp(&b.path));
        let own_first = reports
            .iter()
            .min_by_key(|r| (r.package != package.name, &r.package));
        Ok(Some(Self {
            schema: SCHEMA,
            name: package.name.clone(),
            version: package.version.clone(),
            target: own_first
                .map(|report| report.target.clone())
                .unwrap_or_default(),
            platform: variant.platform.to_string(),
            archs: variant.words(),
            kernels: kernels.into_iter().map(kernel).collect(),
            toolchain: Toolchain {
                compilers: reports
                    .iter()
                    .map(|report| report.compiler.clone())
                    .collect(),
                cargo_hip: env!("CARGO_PKG_VERSION"),
            },
            runtime: runtime(variant.platform, reports, rocm)?,
            files: records,
        }))
    }
}

fn kernel(name: String) -> Kernel {
    Kernel {
        demangled: names::demangled(&name),
        name,
    }
}

fn file_record(file: &Shipped, bytes: &[u8]) -> Result<FileRecord> {
    Ok(FileRecord {
        path: file.path.clone(),
        size: bytes.len(),
        sha256: sha256(bytes),
        needs: match file.content {
            Content::Document => Vec::new(),
            _ => dynamic(bytes)?.needed,
        },
        archs: match &file.content {
            Content::Module(archs) => Some(archs.clone()),
            _ => None,
        },
    })
}

/// Returns a file's dynamic section, which is empty for an archive or a module.
fn dynamic(bytes: &[u8]) -> Result<Dynamic> {
    match is_elf(bytes) {
        true => Elf::parse(bytes)?.dynamic(),
        false => Ok(Dynamic::default()),
    }
}

fn runtime(platform: Platform, reports: &[Report], rocm: Option<(u8, u8)>) -> Result<Runtime> {
    let linked = reports
        .iter()
        .filter_map(|report| report.runtime.as_ref())
        .min();
    let linked = linked.and_then(|path| path.canonicalize_utf8().ok());
    let library = match (platform, &linked) {
        (_, Some(path)) => dynamic(Input::open(path)?.bytes())?.soname,
        (Platform::Nvidia, None) => Some(NVIDIA_DRIVER.to_owned()),
        (Platform::Amd, None) => None,
    };
    Ok(Runtime {
        library,
        built_with: linked.and_then(|path| Some(path.file_name()?.to_owned())),
        formats_need_rocm: rocm.map(|(major, minor)| format!("{major}.{minor}")),
    })
}

/// Returns the first ROCm release that loads the file's code object versions, generic targets and
/// compression, or `None` for NVIDIA's code.
fn first_rocm_to_load(binary: &Binary<'_>) -> Result<Option<(u8, u8)>> {
    let totals = summary::by_arch(binary)?;
    let has_generic = totals.iter().any(|total| total.arch.contains("-generic"));
    let versions = totals.iter().flat_map(|total| &total.code_object_versions);
    let by_version = versions.map(|version| match version {
        ..=4 => (4, 1),
        5 => (5, 2),
        _ => (6, 3),
    });
    let by_compression = binary
        .bundles
        .iter()
        .filter_map(|bundle| match bundle.form {
            Form::Compressed(header) if header.version == 2 && !has_generic => Some((6, 2)),
            Form::Compressed(_) => Some((7, 0)),
            _ => None,
        });
    Ok(by_version
        .chain(by_compression)
        .chain(has_generic.then_some((6, 4)))
        .max())
}
