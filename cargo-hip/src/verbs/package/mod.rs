//! `cargo hip package`: build a release for a list of archs, verify it, and write its archives.

mod archive;
mod args;
mod checksum;
mod documents;
mod manifest;
mod variants;

use std::collections::BTreeSet;
use std::process::ExitCode;

use archive::{Archive, Staging};
pub use args::Args;
use camino::Utf8PathBuf;
use cargo_metadata::{Artifact, TargetKind};
use hip_toolchain::report::{JobKind, Module, Report};
use hip_toolchain::{Error, ErrorKind, Result};
use manifest::{Content, Manifest, Shipped};
use serde::Serialize;
use variants::Variant;

use crate::cargo::{Built, Cargo, Package, Workspace};
use crate::dependencies;
use crate::output::Output;
use crate::units::{byte_size, count};

#[derive(Serialize)]
struct Document {
    archives: Vec<Archive>,
    checksums: Utf8PathBuf,
    /// The compile jobs that ran, over all builds.
    compile_jobs: usize,
    /// How many of them had already run for an earlier build.
    repeated_jobs: usize,
}

/// Runs the builds, and counts their compile jobs.
struct Builder<'a> {
    args: &'a Args,
    out: &'a Output,
    began_ms: u64,
    counted: BTreeSet<(Utf8PathBuf, u64)>,
    jobs: Vec<(Utf8PathBuf, JobKind, String, Vec<String>)>,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let workspace = Workspace::load(&args.selection)?;
    let packages = workspace.selected(&args.selection)?;
    // The build may make a file that the manifest names, so these are looked for after it.
    let documents_of = |package| documents::of(package, &workspace.root);
    if args.arch.is_empty() {
        let for_cargo = Vec::from_iter(args.for_cargo.iter().map(String::as_str));
        dependencies::warn_of_other_archs(&args.selection, &for_cargo, out);
    }
    let mtime = archive::source_date()?;
    let mut builder = Builder::new(args, out);
    let mut whole = match variants::needs_whole_build(args)? {
        true => Some(builder.build(&args.arch)?),
        false => None,
    };
    let mut staging = None;
    for variant in variants::plan(args, whole.as_ref().map(|built| &built.reports[..]))? {
        let built = match whole.take().filter(|_| !args.split) {
            Some(built) => built,
            None => builder.build(&variant.words())?,
        };
        for (package, mut files) in shipments(&packages, &built)? {
            let staging = match &mut staging {
                Some(staging) => staging,
                None => staging.insert(Staging::new(out_dir(args, &files), mtime)?),
            };
            files.extend(documents_of(package)?);
            ship(package, &files, &variant, &built.reports, staging, out)?;
        }
    }
    let (archives, checksums) = staging
        .filter(|staging| !staging.is_empty())
        .ok_or_else(nothing_to_ship)?
        .publish()?;
    let document = Document {
        archives,
        checksums,
        compile_jobs: builder.jobs.len(),
        repeated_jobs: builder.jobs.len() - builder.jobs.iter().collect::<BTreeSet<_>>().len(),
    };
    print(&document, args, out)?;
    Ok(ExitCode::SUCCESS)
}

impl<'a> Builder<'a> {
    fn new(args: &'a Args, out: &'a Output) -> Self {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            args,
            out,
            began_ms: now.as_millis() as u64,
            counted: BTreeSet::new(),
            jobs: Vec::new(),
        }
    }

    fn build(&mut self, archs: &[String]) -> Result<Built> {
        let args = self.args;
        if !archs.is_empty() {
            self.out
                .status("Building", format_args!("for {}", archs.join(", ")));
        }
        let mut cargo = Cargo::new("build", self.out);
        cargo.set_archs(archs, &args.selection)?;
        cargo.command.arg(format!("--profile={}", args.profile));
        cargo
            .command
            .args(args.selection.cargo_flags())
            .args(&args.for_cargo);
        let built = cargo.build(self.out)?;
        if built.reports.is_empty() {
            let error = Error::new(ErrorKind::Config, "nothing in this build uses hip-build");
            return Err(error.help("choose a package that has kernels, with `--package`"));
        }
        built
            .reports
            .iter()
            .for_each(|report| self.count_jobs(report));
        Ok(built)
    }

    fn count_jobs(&mut self, report: &Report) {
        // A build script that did not have to run has left its last report in place.
        let run = (report.output.clone(), report.started_ms);
        if report.started_ms < self.began_ms || !self.counted.insert(run) {
            return;
        }
        for job in &report.jobs {
            let archs = match job.kind {
                JobKind::Host | JobKind::Device => job.arch.iter().cloned().collect(),
                JobKind::Compile => report.archs.clone(),
                _ => continue,
            };
            self.jobs
                .push((report.output.clone(), job.kind, job.subject.clone(), archs));
        }
    }
}

/// Returns each selected package that has built something to ship, with those files.
fn shipments<'a>(
    packages: &'a [Package],
    built: &Built,
) -> Result<Vec<(&'a Package, Vec<Shipped>)>> {
    let files_of = |package: &Package| -> Vec<Shipped> {
        let is_own = |artifact: &&Artifact| artifact.manifest_path.parent() == Some(&package.dir);
        let linked = built.artifacts.iter().filter(is_own).flat_map(linked_files);
        let own_reports = built
            .reports
            .iter()
            .filter(|r| r.package_dir == package.dir);
        linked.chain(own_reports.flat_map(modules)).collect()
    };
    let mut shipments: Vec<_> = packages.iter().map(|p| (p, files_of(p))).collect();
    shipments.retain(|(_, files)| !files.is_empty());
    if shipments.is_empty() {
        return Err(nothing_to_ship());
    }
    Ok(shipments)
}

/// Returns the modules that have code for any arch.
fn modules(report: &Report) -> Vec<Shipped> {
    let mut modules = report.modules.clone();
    // The first release's reports have no such list.
    if modules.is_empty() && report.output.extension() == Some("hipfb") && report.error.is_none() {
        let (path, archs) = (report.output.clone(), report.archs.clone());
        modules.push(Module { path, archs });
    }
    modules.retain(|module| !module.archs.is_empty());
    let out_dir = report.output.with_file_name("");
    let shipped = |Module { path, archs }| Shipped {
        path: format!("modules/{}", path.strip_prefix(&out_dir).unwrap_or(&path)),
        source: path,
        content: Content::Module(archs),
    };
    modules.into_iter().map(shipped).collect()
}

/// Returns the files of a Cargo target that can be run or linked without Rust.
fn linked_files(artifact: &Artifact) -> Vec<Shipped> {
    if let Some(program) = &artifact.executable {
        return vec![Shipped::linked("bin", program)];
    }
    let is_library = |kind: &TargetKind| matches!(kind, TargetKind::CDyLib | TargetKind::StaticLib);
    let files = artifact
        .filenames
        .iter()
        .filter(|_| artifact.target.kind.iter().any(is_library));
    let libraries = files.filter(|file| matches!(file.extension(), Some("so" | "a")));
    libraries.map(|file| Shipped::linked("lib", file)).collect()
}

fn nothing_to_ship() -> Error {
    let message =
        "the build made no program, `cdylib`, `staticlib` or module with GPU code to ship";
    Error::new(ErrorKind::Config, message)
        .help("choose a package that has one, or pass `-- --examples`")
        .help("a library crate ships its kernels with `cargo hip prebuild`")
}

/// Returns `--out-dir`, or else `hip-package` in the profile's folder, which is found by its
/// `.cargo-lock`.
fn out_dir(args: &Args, files: &[Shipped]) -> Utf8PathBuf {
    args.out_dir.clone().unwrap_or_else(|| {
        let folders = files
            .iter()
            .flat_map(|file| file.source.ancestors().skip(1));
        let profile = folders
            .clone()
            .find(|folder| folder.join(".cargo-lock").exists());
        let profile = profile.or(folders.clone().next());
        profile
            .map(|folder| folder.join("hip-package"))
            .unwrap_or_default()
    })
}

fn ship(
    package: &Package,
    files: &[Shipped],
    variant: &Variant,
    reports: &[Report],
    staging: &mut Staging,
    out: &Output,
) -> Result<()> {
    let Some(manifest) = Manifest::verified(package, files, variant, reports, out)? else {
        out.note(format_args!(
            "`{}` has no GPU code, and is left out",
            package.name
        ));
        return Ok(());
    };
    let name = format!(
        "{}-{}-{}-{}",
        manifest.name, manifest.version, manifest.target, variant.label
    );
    staging.add(&name, &manifest, files)
}

fn print(document: &Document, args: &Args, out: &Output) -> Result<()> {
    if document.repeated_jobs > 0 {
        let jobs = count(document.repeated_jobs, "compile job");
        out.warn(format_args!(
            "{jobs} ran twice: is hip-build's cache off, or too small?"
        ));
    }
    if args.json {
        return out.json(document);
    }
    for Archive {
        file, size, archs, ..
    } in &document.archives
    {
        out.status(
            "Packaged",
            format_args!("{} ({})", archs.join(", "), byte_size(*size)),
        );
        out.line(file)?;
    }
    out.line(&document.checksums)
}
