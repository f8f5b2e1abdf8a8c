//! For the verbs that store a build's results in its package.

use hip_toolchain::report::Report;
use hip_toolchain::support::env::Env;
use hip_toolchain::{Error, ErrorKind, Result};

use super::run::Cargo;
use super::workspace::{Package, Selection};
use crate::output::Output;

/// The selected packages, if they can be built here.
pub fn packages_to_build(selection: &Selection) -> Result<Vec<Package>> {
    selection.manifest()?;
    if Env::from_process().switch("HIP_BUILD_SKIP")? == Some(true) {
        let message = "`HIP_BUILD_SKIP` is set, so no kernel would be built";
        return Err(Error::new(ErrorKind::Config, message).help("unset it for this command"));
    }
    let mut packages = selection.hip_packages()?;
    packages.retain(|package| !package.name.is_empty());
    Ok(packages)
}

/// Runs `cargo`, and returns the reports of `package` and those of its dependencies.
///
/// The package is built alone, or Cargo would give it the features that other members ask for.
pub fn own_reports(
    mut cargo: Cargo,
    package: &Package,
    selection: &Selection,
    for_cargo: &[String],
    out: &Output,
) -> Result<(Vec<Report>, Vec<Report>)> {
    let selection = Selection {
        package: vec![package.name.clone()],
        workspace: false,
        manifest_path: Some(package.manifest()),
        ..selection.clone()
    };
    cargo.command.args(selection.cargo_flags()).args(for_cargo);
    let reports = cargo.build(out)?.reports.into_iter();
    Ok(reports.partition(|report| report.package_dir == package.dir))
}

/// Warns if `include`, `exclude` or git's ignore rules keep one of these files out of the published crate.
pub fn warn_unless_published(package: &Package, paths: &[String], out: &Output) {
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
    for path in paths {
        if !listing.lines().any(|line| line == path) {
            out.warn(format_args!(
                "`cargo package` would leave out {path}: check `include` and `exclude` in Cargo.toml, and .gitignore"
            ));
        }
    }
}
