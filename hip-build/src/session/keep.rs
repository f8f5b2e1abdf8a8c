//! `HIP_BUILD_KEEP`: a folder of intermediates under readable names.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::files;
use hip_toolchain::support::process::Invocation;
use hip_toolchain::{ErrorKind, IoContext, Result};

use super::tool;
use crate::config::Config;
use crate::engine::cache::Blob;
use crate::engine::pool;

/// The folder being filled. Its `commands.txt` has the command behind each file.
pub struct Keep {
    folder: Utf8PathBuf,
    commands: String,
    to_run: Vec<Invocation>,
    renames: Vec<(Utf8PathBuf, Utf8PathBuf)>,
}

impl Keep {
    /// Empties the folder, and returns `None` unless intermediates are wanted.
    pub fn start(config: &Config) -> Result<Option<Self>> {
        let folder = config.work_dir().join("keep");
        let _ = fs::remove_dir_all(&folder);
        Ok(config.keep.then(|| Self {
            folder,
            commands: format!("# Compilers run in {}\n", config.library.roots.package()),
            to_run: Vec::new(),
            renames: Vec::new(),
        }))
    }

    /// The path for an intermediate of `file`, such as `kernels/a.hip.gfx90a.ll`. Creates its folder.
    pub fn path(&self, file: &str, ending: &str) -> Result<Utf8PathBuf> {
        let path = self.folder.join(relative_path(file, ending));
        path.parent().map(files::create_dir).transpose()?;
        Ok(path)
    }

    pub fn copy(&self, blob: &Blob, to: &Utf8Path) -> Result<()> {
        fs::copy(&blob.path, to).map(drop).cannot("write", to)
    }

    /// Adds a command to `commands.txt` without running it.
    pub fn list(&mut self, command: &Invocation) {
        self.commands.push_str(&format!("{command}\n"));
    }

    /// Adds a command to `commands.txt`, and has [`Keep::finish`] run it.
    pub fn run(&mut self, command: Invocation) {
        self.list(&command);
        self.to_run.push(command);
    }

    /// Has [`Keep::finish`] rename `path` + `suffix` to `path`, if a tool has written the former.
    pub fn strip_suffix(&mut self, path: &Utf8Path, suffix: &str) {
        self.renames
            .push((format!("{path}{suffix}").into(), path.to_owned()));
    }

    pub fn finish(self) -> Result<()> {
        files::write(&self.folder.join("commands.txt"), self.commands.as_bytes())?;
        let run = |command| {
            tool::run(
                command,
                ErrorKind::Compile,
                "an intermediate for `HIP_BUILD_KEEP` could not be made",
            )
        };
        pool::map(self.to_run, run)?
            .into_iter()
            .try_for_each(|result| result.map(drop))?;
        for (written, wanted) in self.renames.iter().filter(|(written, _)| written.exists()) {
            fs::rename(written, wanted).cannot("write", wanted)?;
        }
        Ok(())
    }
}

/// `FILE.ENDING` as a path that stays inside any folder.
pub(super) fn relative_path(file: &str, ending: &str) -> String {
    let parts = file.split('/').filter(|part| !["", "."].contains(part));
    let inside: Utf8PathBuf = parts
        .map(|part| if part == ".." { "__" } else { part })
        .collect();
    format!("{inside}.{}", ending.replace(':', "_"))
}
