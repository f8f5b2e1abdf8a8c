//! What one Cargo command did.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::{JobKind, Ran, Recording, Report, Run, Toolchain, files_under};

/// A finished Cargo command. It derefs to its exit status and output.
pub struct Outcome {
    ran: Ran,
    toolchain: Toolchain,
    messages: Vec<Value>,
    /// The reports that this command wrote.
    written: Vec<Report>,
    /// Those of its build scripts that did not have to run.
    standing: Vec<Report>,
}

impl Outcome {
    /// `--verbose` shows which build scripts run.
    pub(crate) const CARGO_FLAGS: [&str; 2] =
        ["--verbose", "--message-format=json-render-diagnostics"];

    pub(crate) fn of(mut cargo: Command, toolchain: Toolchain, target: &Path) -> Self {
        let before = report_files(target);
        let ran = cargo.try_run();
        let mut outcome = Self {
            messages: ran.json_lines(),
            ran,
            toolchain,
            written: Vec::new(),
            standing: Vec::new(),
        };
        let out_dirs = outcome.paths("out_dir");
        for (path, bytes) in report_files(target) {
            // Tests damage these files on purpose.
            let Some(report) = hip_toolchain::format::json::from_slice(&bytes) else {
                continue;
            };
            if before.get(&path) != Some(&bytes) {
                outcome.written.push(report);
            } else if out_dirs.iter().any(|folder| path.starts_with(folder)) {
                outcome.standing.push(report);
            }
        }
        outcome
    }

    /// Whether the build script of `app` ran.
    pub fn script_ran(&self) -> bool {
        self.script_ran_in("app")
    }

    /// Whether the build script of `package` ran.
    pub fn script_ran_in(&self, package: &str) -> bool {
        self.stderr.lines().any(|line| {
            line.trim_start().starts_with("Running `")
                && line.contains(&format!("/build/{package}-"))
                && line
                    .trim_end_matches(['`', '\''])
                    .ends_with("/build-script-build")
        })
    }

    /// The report of the only library, from this command or the last one that ran its script.
    #[track_caller]
    pub fn report(&self) -> &Report {
        let reports: Vec<_> = self.written.iter().chain(&self.standing).collect();
        assert_eq!(reports.len(), 1, "expected one report: {}", self.ran);
        reports[0]
    }

    /// The report of the library of that name.
    #[track_caller]
    pub fn report_of(&self, library: &str) -> &Report {
        let mut reports = self.written.iter().chain(&self.standing);
        reports
            .find(|report| report.library == library)
            .unwrap_or_else(|| panic!("no report of `{library}`: {}", self.ran))
    }

    /// The jobs of one kind that this command ran, sorted, as `SUBJECT` or `SUBJECT ARCH`.
    pub fn jobs(&self, kind: JobKind) -> Vec<String> {
        let prefix = format!("{kind:?} ");
        let all = self.all_jobs();
        let of_kind = all.iter().filter_map(|job| job.strip_prefix(&prefix));
        of_kind.map(str::to_owned).collect()
    }

    /// Every job that this command ran, sorted, such as `Device kernels/a.hip gfx90a`.
    pub fn all_jobs(&self) -> Vec<String> {
        let jobs = self.written.iter().flat_map(|report| &report.jobs);
        let mut names: Vec<_> = jobs
            .map(|job| match &job.arch {
                Some(arch) => format!("{:?} {} {arch}", job.kind, job.subject),
                None => format!("{:?} {}", job.kind, job.subject),
            })
            .collect();
        names.sort();
        names
    }

    /// The content of the only library's archive or module, as it is now.
    #[track_caller]
    pub fn archive(&self) -> Vec<u8> {
        fs::read(&self.report().output).unwrap()
    }

    /// The `OUT_DIR` of a package whose build script succeeded.
    #[track_caller]
    pub fn out_dir(&self, package: &str) -> PathBuf {
        let is_wanted = |folder: &PathBuf| {
            let unit = folder
                .parent()
                .unwrap()
                .file_name()
                .unwrap()
                .to_string_lossy();
            unit.rsplit_once('-')
                .is_some_and(|(name, _)| name == package)
        };
        let found = self.paths("out_dir").into_iter().find(is_wanted);
        found.unwrap_or_else(|| panic!("no OUT_DIR of `{package}`: {}", self.ran))
    }

    /// The only executable that the command built.
    #[track_caller]
    pub fn executable(&self) -> PathBuf {
        let mut executables = self.paths("executable");
        assert_eq!(executables.len(), 1, "{executables:?}: {}", self.ran);
        executables.remove(0)
    }

    /// The built file of this name, such as `libplugin.so`.
    #[track_caller]
    pub fn artifact(&self, file_name: &str) -> PathBuf {
        let lists = self
            .messages
            .iter()
            .filter_map(|message| message["filenames"].as_array());
        let mut files = lists.flatten().filter_map(Value::as_str).map(PathBuf::from);
        files
            .find(|file| file.ends_with(file_name))
            .unwrap_or_else(|| panic!("`{file_name}` was not built: {}", self.ran))
    }

    /// Runs the only executable, and records what it registers.
    #[track_caller]
    pub fn record(&self) -> Recording {
        Recording::of(
            self.toolchain,
            &mut self.toolchain.command(self.executable()),
        )
    }

    /// Runs the only executable on a simulated GPU of the toolchain's usual arch. It must succeed.
    #[track_caller]
    pub fn simulate(&self) -> Ran {
        let arch = self.toolchain.arch();
        self.toolchain.simulate(arch, self.executable()).run()
    }

    fn paths(&self, key: &str) -> Vec<PathBuf> {
        let values = self
            .messages
            .iter()
            .filter_map(|message| message[key].as_str());
        values.map(PathBuf::from).collect()
    }
}

impl Deref for Outcome {
    type Target = Ran;

    fn deref(&self) -> &Ran {
        &self.ran
    }
}

fn report_files(target: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = files_under(target).into_iter();
    files
        .filter(|path| path.ends_with("report.json"))
        .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
        .collect()
}
