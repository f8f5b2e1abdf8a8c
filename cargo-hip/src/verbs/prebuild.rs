//! `cargo hip prebuild`: put a crate's compiled kernels into the crate, or check that they are current.

use std::collections::BTreeSet;
use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::for_cargo_hip::archs_in_pack;
use hip_toolchain::format::pack;
use hip_toolchain::report::{PackUse, Report};
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, IoContext, Result};
use serde::Serialize;

use crate::cargo::{
    Cargo, Package, Selection, own_reports, packages_to_build, warn_unless_published,
};
use crate::output::Output;
use crate::units::byte_size;

const EXAMPLES: &str = "\
Examples:
  cargo hip prebuild --arch cdna3,rdna3            write hip-prebuilt/, to commit and publish
  cargo hip prebuild --arch cdna3,rdna3 --check    fail if it is out of date";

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
    /// The packs that were written.
    packs: Vec<Written>,
    /// The libraries whose packs `--check` found out of date.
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
    let packages = packages_to_build(&args.selection)?;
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
    .help("run this command without `--check`, and commit the result"))
}

/// See [`own_reports`].
fn build(
    args: &Args,
    package: &Package,
    profile: &str,
    pack_folder: &Utf8Path,
    out: &Output,
) -> Result<(Vec<Report>, Vec<Report>)> {
    let mut cargo = Cargo::new("check", out);
    cargo.set_archs(&args.arch, &args.selection)?;
    (cargo.command)
        .env(pack::OUT_VARIABLE, pack_folder)
        // `require` would also fail for dependencies that have no packs.
        .env("HIP_BUILD_PREBUILT", "auto")
        .arg(format!("--profile={profile}"));
    own_reports(cargo, package, &args.selection, &args.for_cargo, out)
}

fn nothing_to_pack() -> Error {
    let message = "no selected package builds anything with hip-build";
    Error::new(ErrorKind::Config, message)
        .help("choose a package that has kernels, with `--package`")
}

fn check(args: &Args, packages: &[Package], out: &Output) -> Result<Vec<Stale>> {
    let is_served = |report: &Report| report.prebuilt == Some(PackUse::Complete);
    let (mut stale, mut unpacked, mut checked) = (Vec::new(), BTreeSet::new(), 0);
    for package in packages {
        for profile in &args.profile {
            let (own, below) = build(args, package, profile, "".into(), out)?;
            checked += own.len();
            stale.extend(
                own.into_iter()
                    .filter(|report| !is_served(report))
                    .map(|report| Stale {
                        package: report.package,
                        library: report.library,
                        profile: profile.clone(),
                        reason: report
                            .prebuilt
                            .as_ref()
                            .map_or("there is no pack", PackUse::as_str)
                            .to_owned(),
                    }),
            );
            let below = below.into_iter().filter(|report| !is_served(report));
            unpacked.extend(below.map(|report| report.package));
        }
    }
    unpacked.retain(|name| packages.iter().all(|package| package.name != *name));
    for name in unpacked {
        out.warn(format_args!(
            "no pack serves the dependency `{name}`, so users still need a compiler"
        ));
    }
    (checked > 0).then_some(stale).ok_or_else(nothing_to_pack)
}

/// Builds and writes the packs. No crate's files change until every build has succeeded.
fn write(args: &Args, packages: &[Package], out: &Output) -> Result<Vec<Written>> {
    let staging = tempfile::tempdir().cannot("write in", std::env::temp_dir())?;
    let staged = files::utf8(staging.path().to_owned())?;
    for package in packages {
        for profile in &args.profile {
            build(args, package, profile, &staged.join(&package.name), out)?;
        }
    }
    let mut written = Vec::new();
    for package in packages {
        // The build has written its dependencies' packs beside this folder.
        let own = staged.join(&package.name).join(&package.name);
        let names = files::names_in(&own);
        for name in &names {
            let path = package.dir.join(pack::FOLDER).join(name);
            written.push(replace(path, &files::read(own.join(name))?, out)?);
        }
        let paths = names.iter().map(|name| format!("{}/{name}", pack::FOLDER));
        warn_unless_published(package, &Vec::from_iter(paths), out);
    }
    (!written.is_empty())
        .then_some(written)
        .ok_or_else(nothing_to_pack)
}

fn replace(path: Utf8PathBuf, bytes: &[u8], out: &Output) -> Result<Written> {
    let (archs, size) = (archs_in_pack(bytes)?, bytes.len() as u64);
    let mut lost = (files::read(&path).and_then(|old| archs_in_pack(&old))).unwrap_or_default();
    lost.retain(|arch| !archs.contains(arch));
    files::write_if_changed(&path, bytes)?;
    out.status(
        "Prebuilt",
        format_args!("{path} ({}; {})", archs.join(", "), byte_size(size)),
    );
    if !lost.is_empty() {
        out.warn(format_args!(
            "it no longer has {}: `--arch` names what it holds",
            lost.join(", ")
        ));
    }
    Ok(Written { path, size, archs })
}
