//! What a build script has chosen. Only running it can tell, so this comes from its last reports.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use camino::Utf8Path;
use hip_toolchain::Result;
use hip_toolchain::arch::{ArchSource, Request};
use hip_toolchain::report::Report;
use hip_toolchain::selection::{self, FromBuilder, SelectionError};
use hip_toolchain::support::env::Env;

use crate::cargo::{Package, Selection, Workspace, reports};
use crate::output::Output;

#[derive(Debug, Default)]
pub struct LastRun {
    /// The platform, and the archs of all its libraries that had a list of their own.
    pub chosen: FromBuilder,
    reports: Vec<Report>,
}

impl LastRun {
    /// With `out`, says so if the script may choose and has not run yet.
    pub fn of(package: &Package, selection: &Selection, out: Option<&Output>) -> Result<Self> {
        let Some(script) = &package.hip_script else {
            return Ok(Self::default());
        };
        // Most scripts choose nothing, and finding reports costs a run of Cargo.
        let text = std::fs::read_to_string(script).unwrap_or_default();
        let [archs, platform, only] =
            [".archs(", ".platform(", ".only_archs("].map(|call| text.contains(call));
        if !(archs || platform || only) {
            return Ok(Self::default());
        }
        let edited = script.metadata().and_then(|it| it.modified()).ok();
        let is_current = |report: &Report| {
            report.package_dir == package.dir
                && edited <= Some(UNIX_EPOCH + Duration::from_millis(report.started_ms))
        };
        let workspace = Workspace::load(selection)?;
        let member = workspace.members.iter().find(|it| it.dir == package.dir);
        let has_features = |report: &Report| {
            member.is_none_or(|it| selection.features.are_those_of(report, &it.features))
        };
        let wanted = |report: &Report| is_current(report) && has_features(report);
        let mut reports = reports::latest(&workspace, None, None, &wanted);
        // Other members may have turned on more features.
        if reports.is_empty() && !platform && !selection.features.are_given() {
            reports = reports::latest(&workspace, None, None, &is_current);
        }
        let mut chosen = FromBuilder::default();
        for report in &reports {
            if report.arch_source == ArchSource::BuildScript {
                (chosen.archs.get_or_insert_default()).extend_from_slice(&report.archs);
            }
            if report.platform_from_script {
                chosen.platform = Some(report.platform);
            }
        }
        let unknown = if archs && chosen.archs.is_none() {
            Some("`Build::archs`, which outranks the manifest")
        } else {
            (platform && reports.is_empty()).then_some("`Build::platform`")
        };
        if let Some((out, unknown)) = out.zip(unknown) {
            out.note(format_args!(
                "{script} may call {unknown}: build once, and its list shows here"
            ));
        }
        Ok(Self { chosen, reports })
    }

    /// Returns whether a package builds only a device library without kernels, which its users compile
    /// for their own archs. Without archs, its build fails unless that is so.
    pub fn has_functions_alone(package: &Package, selection: &Selection, has_archs: bool) -> bool {
        let text = (package.hip_script.iter()).find_map(|it| std::fs::read_to_string(it).ok());
        if !text.is_some_and(|text| text.contains("compile_device_library")) {
            return false;
        }
        let is_its = |report: &Report| report.package_dir == package.dir;
        let reports = Workspace::load(selection)
            .map(|workspace| reports::latest(&workspace, None, None, &is_its))
            .unwrap_or_default();
        !has_archs || !reports.is_empty() && reports.iter().all(|it| it.groups.is_empty())
    }

    /// Returns the archs that all of the script's libraries together would ask for.
    pub fn request(&self, env: &Env, package: &Utf8Path) -> Result<Request, SelectionError> {
        let mut request = selection::request(env, package, &self.chosen)?;
        let has_no_list = |report: &Report| report.arch_source != ArchSource::BuildScript;
        if request.written.source() == ArchSource::BuildScript
            && self.reports.iter().any(has_no_list)
        {
            let (archs, platform) = (None, self.chosen.platform);
            let others = selection::request(env, package, &FromBuilder { archs, platform })?;
            request.origin = format!("{} and {}", request.origin, others.origin);
            request.wanted.extend(others.wanted);
            request.wanted.sort_by(|a, b| a.arch.cmp(&b.arch));
            request.wanted.dedup_by(|a, b| a.arch == b.arch);
        }
        Ok(request)
    }

    /// Returns the files that were built for fewer than `archs`, if the last run was for those.
    pub fn limited_files(&self, archs: &[String]) -> BTreeMap<String, Vec<String>> {
        let reports = self.reports.iter().filter(|report| report.archs == archs);
        let files = reports.flat_map(|report| report.limited_files.clone());
        files.map(|it| (it.file, it.archs)).collect()
    }
}
