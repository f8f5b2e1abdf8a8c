//! `cargo hip prebuild`: put a crate's compiled kernels into the crate, or check that they are current.

use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::internal::pack::{self, Pack};
use hip_build::internal::report::{PACK_USED, Report};
use hip_build::internal::{IoContext, Result, files};
use hip_build::{Error, ErrorKind};
use serde::Serialize;

use crate::cargo::{Cargo, Package, Selection};
use crate::output::Output;
use crate::units::byte_size;

const EXAMPLES: &str = "\
Examples:
  cargo hip prebuild --arch cdna2,cdna3,rdna3    write hip-prebuilt/, to commit and publish
  cargo hip prebuild --check                     fail if it is out of date";

/// Compile the kernels into packs that ship with the crate, so that its users need no compiler
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The archs [default: those that a build would use]
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Change no pack, and fail unless the packs serve a build
    #[arg(long)]
    check: bool,
    /// The Cargo profiles. A pack serves all profiles that agree on debug assertions
    #[arg(long, value_name = "NAME", default_values = ["dev", "release"])]
    profile: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Further arguments for `cargo check`
    #[arg(last = true, value_name = "CARGO ARGS")]
    for_cargo: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Default, Serialize)]
struct Document {
    /// What was written.
    packs: Vec<Written>,
    /// What `--check` found wanting.
    stale: Vec<Stale>,
}

#[derive(Serialize)]
struct Written {
    path: Utf8PathBuf,
    size: u64,
    archs: Vec<String>,
}

#[derive(Serialize)]
struct Stale {
    package: String,
    library: String,
    profile: String,
    reason: String,
}

pub fn run(args: &Args, out: &Output) -> Result<ExitCode> {
    let packages = args.selection.hip_packages()?;
    let mut document = Document::default();
    if args.check {
        document.stale = check(args, &packages, out)?;
    } else {
        document.packs = write(args, &packages, out)?;
    }
    if args.json {
        out.json(&document)?;
    }
    if document.stale.is_empty() {
        if args.check {
            out.status("Fresh", "the packs serve every library, profile and arch");
        }
        return Ok(ExitCode::SUCCESS);
    }
    let line = |stale: &Stale| {
        format!(
            "\n  `{}` of {} ({}): {}",
            stale.library, stale.package, stale.profile, stale.reason
        )
    };
    let lines: String = document.stale.iter().map(line).collect();
    Err(Error::new(
        ErrorKind::Prebuilt,
        format!("the prebuilt packs are out of date:{lines}"),
    )
    .help("run `cargo hip prebuild`, and commit the result"))
}

/// Runs the build scripts for one profile, and gives the reports of `packages`.
fn build(
    args: &Args,
    packages: &[Package],
    profile: &str,
    pack_folder: &Utf8Path,
    out: &Output,
) -> Result<Vec<Report>> {
    let mut cargo = Cargo::new("check", out);
    cargo.set_archs(&args.arch, &args.selection)?;
    (cargo.command)
        .env(pack::OUT_VARIABLE, pack_folder)
        // `require` would also stop at dependencies that have no packs.
        .env("HIP_BUILD_PREBUILT", "auto")
        .arg(format!("--profile={profile}"))
        .args(args.selection.cargo_flags())
        .args(&args.for_cargo);
    let mut reports = cargo.build(out)?.reports;
    reports.retain(|report| {
        packages
            .iter()
            .any(|package| package.dir == report.package_dir)
    });
    if reports.is_empty() {
        let error = Error::new(
            ErrorKind::Config,
            "no selected package builds anything with hip-build",
        );
        return Err(error.help("choose a package that has kernels, with `--package`"));
    }
    Ok(reports)
}

fn check(args: &Args, packages: &[Package], out: &Output) -> Result<Vec<Stale>> {
    let mut stale = Vec::new();
    for profile in &args.profile {
        let reports = build(args, packages, profile, "".into(), out)?;
        let unserved = reports
            .into_iter()
            .filter(|report| report.prebuilt.as_deref() != Some(PACK_USED));
        stale.extend(unserved.map(|report| {
            Stale {
                package: report.package,
                library: report.library,
                profile: profile.clone(),
                reason: report
                    .prebuilt
                    .unwrap_or_else(|| "there is no pack".to_owned()),
            }
        }));
    }
    Ok(stale)
}

/// The crate changes only after every build has succeeded.
fn write(args: &Args, packages: &[Package], out: &Output) -> Result<Vec<Written>> {
    let staging = tempfile::tempdir().cannot("write in", std::env::temp_dir())?;
    let staged = files::utf8(staging.path().to_owned())?;
    for profile in &args.profile {
        build(args, packages, profile, &staged, out)?;
    }
    let mut written = Vec::new();
    for package in packages {
        let folder = package.dir.join(pack::FOLDER);
        let names = files::names_in(staged.join(&package.name));
        for name in &names {
            let bytes = files::read(staged.join(&package.name).join(name))?;
            let archs: Vec<String> = Pack::read(&bytes)?
                .index
                .archs
                .into_iter()
                .map(|(arch, _)| arch)
                .collect();
            let (path, size) = (folder.join(name), bytes.len() as u64);
            files::write_if_changed(&path, &bytes)?;
            out.status(
                "Prebuilt",
                format_args!("{path} ({}; {})", archs.join(", "), byte_size(size)),
            );
            written.push(Written { path, size, archs });
        }
        warn_unless_published(package, &names, out);
    }
    Ok(written)
}

/// `include`, `exclude` and git's ignore rules can each keep a pack out of the published crate.
fn warn_unless_published(package: &Package, names: &[String], out: &Output) {
    let mut cargo = Cargo::new("package", out);
    cargo
        .command
        .args(["--list", "--allow-dirty", "--offline", "--manifest-path"])
        .arg(package.dir.join("Cargo.toml"));
    let Some(listing) = cargo
        .command
        .output()
        .ok()
        .filter(|output| output.status.success())
    else {
        return;
    };
    let listing = String::from_utf8_lossy(&listing.stdout);
    for path in names.iter().map(|name| format!("{}/{name}", pack::FOLDER)) {
        if !listing.lines().any(|line| line == path) {
            out.warn(format_args!(
                "`cargo package` would leave out {path}: check `include` and `exclude` in Cargo.toml, and .gitignore"
            ));
        }
    }
}
