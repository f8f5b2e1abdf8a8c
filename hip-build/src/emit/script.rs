//! What one run of a build script has told Cargo, over all its builds.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::arch::{Arch, Platform};
use hip_toolchain::report;
use hip_toolchain::support::env::{Env, Watched};
use hip_toolchain::support::{SortedSet, files};

use super::cargo::Directives;
use super::{index, watch};

pub struct Script {
    pub directives: Directives,
    archs: SortedSet<Arch>,
    warnings: Vec<String>,
    /// Those of the calls that have no `rerun-if` lines yet.
    envs: Vec<Arc<Env>>,
    has_built: bool,
    has_rerun_lines: bool,
}

impl Script {
    pub const fn new() -> Self {
        Self {
            directives: Directives::new(),
            archs: SortedSet::new(),
            warnings: Vec::new(),
            envs: Vec::new(),
            has_built: false,
            has_rerun_lines: false,
        }
    }

    /// Before the first build, removes the reports. Otherwise `cargo hip` would list and package
    /// what the script no longer builds.
    pub fn forget_earlier_runs(&mut self, out_dir: &Utf8Path) {
        if !std::mem::replace(&mut self.has_built, true) {
            for library in files::names_in(&out_dir.join(report::WORK_FOLDER)) {
                let _ = std::fs::remove_file(report::path(out_dir, &library));
            }
        }
    }

    pub fn warn_once(&mut self, text: String) {
        if !self.warnings.contains(&text) {
            self.directives.warn(&text);
            self.warnings.push(text);
        }
    }

    /// Lets the crate read its archs and platform with `env!`. Of several values, Cargo takes the last.
    pub fn describe_build(&mut self, name: &str, archs: &[Arch], platform: Option<Platform>) {
        self.archs.extend(archs.iter().cloned());
        let list = |archs| index::names(archs).join(",");
        let platform = platform.map_or(String::new(), |it| it.to_string());
        for setting in [
            format!("HIP_BUILD_ARCHS={}", list(&self.archs)),
            format!(
                "HIP_BUILD_ARCHS_{}={}",
                index::upper_case(name),
                list(archs)
            ),
            format!("HIP_BUILD_PLATFORM={platform}"),
        ] {
            self.directives.add("rustc-env", setting);
        }
    }

    /// Has the script run again if what was read through `env` changes.
    pub fn watch(&mut self, env: Arc<Env>) {
        self.envs.push(env);
    }

    pub fn add_rerun_lines(&mut self) {
        let mut all = Watched::default();
        for env in &self.envs {
            let Watched { variables, paths } = env.watched();
            all.variables.extend(variables.into_vec());
            all.paths.extend(paths.into_vec());
        }
        if let Some(env) = self.envs.last() {
            watch::add(&all, env, !self.has_rerun_lines, &mut self.directives);
            self.has_rerun_lines = true;
        }
        self.envs.clear();
    }
}
