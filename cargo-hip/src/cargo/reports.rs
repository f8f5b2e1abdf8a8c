//! Finds the reports that hip-build leaves in `OUT_DIR`.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use hip_build::internal::files::names_in;
use hip_build::internal::report::{self, Report};

use super::Workspace;

/// The reports of every library that one build script has built.
pub fn in_out_dir(out_dir: &Utf8Path) -> Vec<Report> {
    let libraries = names_in(out_dir.join(report::WORK_FOLDER));
    let read = |library: &String| {
        let bytes = std::fs::read(report::path(out_dir, library)).ok()?;
        serde_json::from_slice::<Report>(&bytes).ok()
    };
    let reports = libraries.iter().filter_map(read);
    reports
        .filter(|report| report.format == report::FORMAT)
        .collect()
}

/// The newest report of each library, newest first, without building anything.
///
/// `profile` is the name of a profile's folder, such as `debug`.
pub fn latest(workspace: &Workspace, profile: Option<&str>, target: Option<&str>) -> Vec<Report> {
    let out_dirs = profile_dirs(&workspace.build_dir)
        .filter(|folder| profile.is_none_or(|name| folder.ends_with(name)))
        .flat_map(|folder| out_dirs(&folder.join("build")));
    let mut reports: Vec<Report> = out_dirs.flat_map(|folder| in_out_dir(&folder)).collect();
    reports.retain(|report| target.is_none_or(|triple| report.target == triple));
    reports.sort_by_key(|report| std::cmp::Reverse(report.started_ms));
    let mut seen = BTreeSet::new();
    reports.retain(|report| seen.insert((report.package_dir.clone(), report.library.clone())));
    reports
}

/// `BUILD_DIR/PROFILE` and `BUILD_DIR/TRIPLE/PROFILE`.
fn profile_dirs(build_dir: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    children(build_dir).into_iter().flat_map(|folder| {
        if folder.join("build").is_dir() {
            vec![folder]
        } else {
            children(&folder)
        }
    })
}

/// `PACKAGE-HASH/out`, or in Cargo's newer layout `PACKAGE/HASH/out`.
fn out_dirs(build: &Utf8Path) -> Vec<Utf8PathBuf> {
    let units = children(build).into_iter().flat_map(|folder| {
        if folder.join("out").is_dir() {
            vec![folder]
        } else {
            children(&folder)
        }
    });
    units.map(|unit| unit.join("out")).collect()
}

fn children(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    names_in(folder)
        .iter()
        .map(|name| folder.join(name))
        .collect()
}
