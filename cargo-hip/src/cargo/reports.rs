//! Finds the reports that hip-build leaves in `OUT_DIR`.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::format::json;
use hip_toolchain::report::{self, Report};
use hip_toolchain::support::files::names_in;
use hip_toolchain::{Error, ErrorKind, Result};
use toml_edit::Item;

use super::workspace::{Selection, Workspace, package_name};
use crate::toml_file::TomlFile;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Profile {
    /// The release profile
    #[arg(short, long, conflicts_with = "profile")]
    release: bool,
    /// The profile of this name
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Cargo's target folder, if it is not the usual one
    #[arg(long, value_name = "DIR")]
    target_dir: Option<Utf8PathBuf>,
}

impl Profile {
    /// Returns the flags that select the same profile and target folder for Cargo.
    pub fn cargo_flags(&self) -> Vec<String> {
        let profile = self.name().map(|name| format!("--profile={name}"));
        let folder = self
            .target_dir
            .as_ref()
            .map(|path| format!("--target-dir={path}"));
        profile.into_iter().chain(folder).collect()
    }

    fn name(&self) -> Option<&str> {
        self.profile
            .as_deref()
            .or(self.release.then_some("release"))
    }

    fn folder(&self) -> Option<&str> {
        self.name().map(|name| match name {
            "dev" | "test" => "debug",
            "bench" => "release",
            custom => custom,
        })
    }
}

/// Returns the newest reports of the selected packages and their dependencies. Fails if there are
/// none.
///
/// With `--package`, only the named packages count, and they may be dependencies.
pub fn of_selection(selection: &Selection, profile: &Profile) -> Result<Vec<Report>> {
    let mut workspace = Workspace::load(selection)?;
    if let Some(folder) = &profile.target_dir {
        workspace.build_dir.clone_from(folder);
    }
    let selected = workspace.selected(selection).unwrap_or_default();
    let has_features = |report: &Report| {
        let package = selected.iter().find(|it| it.dir == report.package_dir);
        let features = &selection.features;
        !features.are_given()
            || package.is_none_or(|it| features.are_those_of(report, &it.features))
    };
    let target = selection.target.as_deref();
    let mut reports = latest(&workspace, profile.folder(), target, &has_features);
    let names = match selection.package.as_slice() {
        [] => with_dependencies(&workspace, selection)?,
        specs => specs
            .iter()
            .map(|spec| package_name(spec).to_owned())
            .collect(),
    };
    // A target folder may be shared with another project that has a package of the same name.
    let is_ours = |report: &Report| {
        let member = workspace
            .members
            .iter()
            .find(|member| member.name == report.package);
        member.is_none_or(|member| member.dir == report.package_dir)
    };
    reports.retain(|report| names.contains(&report.package) && is_ours(report));
    if reports.is_empty() {
        workspace.selected(selection)?;
        let message = format!(
            "`{}` holds no hip-build build of these packages{}",
            workspace.build_dir,
            if selection.features.are_given() {
                " with these features"
            } else {
                ""
            }
        );
        return Err(Error::new(ErrorKind::Config, message).help("run `cargo hip build` first"));
    }
    Ok(reports)
}

/// Returns the names of the selected packages and all their dependencies. It reads the lock file,
/// since asking Cargo to resolve dependencies is slow and may use the network.
fn with_dependencies(workspace: &Workspace, selection: &Selection) -> Result<BTreeSet<String>> {
    let lock = TomlFile::open(&workspace.root.join("Cargo.lock"))?;
    let locked = lock.get(&["package"]).and_then(Item::as_array_of_tables);
    let mut pending: Vec<String> = workspace
        .selected(selection)?
        .into_iter()
        .map(|p| p.name)
        .collect();
    let mut names = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if !names.insert(name.clone()) {
            continue;
        }
        let entries = locked.into_iter().flatten();
        let entries =
            entries.filter(|entry| entry.get("name").and_then(Item::as_str) == Some(&name));
        let dependencies = entries
            .filter_map(|entry| entry.get("dependencies")?.as_array())
            .flatten();
        pending
            .extend(dependencies.filter_map(|spec| Some(package_name(spec.as_str()?).to_owned())));
    }
    Ok(names)
}

/// Returns the reports of all the libraries that one build script has built.
pub fn in_out_dir(out_dir: &Utf8Path) -> Vec<Report> {
    let libraries = names_in(&out_dir.join(report::WORK_FOLDER));
    let read = |library: &String| {
        let bytes = std::fs::read(report::path(out_dir, library)).ok()?;
        json::from_slice::<Report>(&bytes)
    };
    let reports = libraries.iter().filter_map(read);
    reports
        .filter(|report| report.format == report::FORMAT)
        .collect()
}

/// Returns the reports of each package's newest build that is `wanted`, newest first, without
/// building anything.
///
/// `profile` is the name of a profile's folder, such as `debug`.
pub fn latest(
    workspace: &Workspace,
    profile: Option<&str>,
    target: Option<&str>,
    wanted: &dyn Fn(&Report) -> bool,
) -> Vec<Report> {
    let out_dirs = profile_dirs(&workspace.build_dir)
        .filter(|folder| profile.is_none_or(|name| folder.ends_with(name)))
        .flat_map(|folder| out_dirs(&folder.join("build")));
    let mut reports: Vec<Report> = out_dirs.flat_map(|folder| in_out_dir(&folder)).collect();
    reports.retain(|report| target.is_none_or(|triple| report.target == triple) && wanted(report));
    reports.sort_by_key(|report| std::cmp::Reverse(report.started_ms));
    let mut newest = BTreeMap::new();
    reports.retain(|report| {
        let out_dir = report.output.with_file_name("");
        *newest
            .entry(report.package_dir.clone())
            .or_insert(out_dir.clone())
            == out_dir
    });
    reports
}

/// Returns the folders `BUILD_DIR/PROFILE` and `BUILD_DIR/TRIPLE/PROFILE`.
fn profile_dirs(build_dir: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    children(build_dir).into_iter().flat_map(|folder| {
        if folder.join("build").is_dir() {
            vec![folder]
        } else {
            children(&folder)
        }
    })
}

/// Returns the `OUT_DIR`s: `PACKAGE-HASH/out`, or in Cargo's newer layout `PACKAGE/HASH/out`.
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
