//! Tells `cargo hip` how far a build has come, since Cargo hides a build script's output.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::sync::Mutex;

use hip_toolchain::format::json;
use hip_toolchain::report::{PROGRESS_VARIABLE, Progress};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::lock;

use crate::engine::runner;

/// Appends a line of JSON for each event to the file that `HIP_BUILD_PROGRESS` names, if any.
pub struct ProgressFile(Option<Mutex<(File, Progress)>>);

impl ProgressFile {
    pub fn open(env: &Env, package: &str, library: &str) -> Self {
        let file = env
            .peek(PROGRESS_VARIABLE)
            .and_then(|path| OpenOptions::new().append(true).create(true).open(path).ok());
        Self(file.map(|file| {
            let progress = Progress {
                package: package.to_owned(),
                library: library.to_owned(),
                done: 0,
                total: 0,
                running: Vec::new(),
                finished: false,
            };
            Mutex::new((file, progress))
        }))
    }

    pub fn finished(&self) {
        self.update(|progress| progress.finished = true);
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        let Some(state) = &self.0 else { return };
        let (file, progress) = &mut *lock(state);
        change(progress);
        let line = json::to_string(progress);
        // One write, so that the lines of several build scripts do not mix.
        let _ = file.write_all(format!("{line}\n").as_bytes());
    }
}

impl runner::Progress for ProgressFile {
    fn queued(&self) {
        if let Some(state) = &self.0 {
            lock(state).1.total += 1;
        }
    }

    fn started(&self, job: &str) {
        self.update(|progress| progress.running.push(job.to_owned()));
    }

    fn ended(&self, job: &str) {
        self.update(|progress| {
            progress.running.retain(|running| running != job);
            progress.done += 1;
        });
    }
}
