//! The folder of the files that flags ask for beside the objects, such as `.dwo` and `.gcno`.

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::support::files;

use super::keep;
use crate::config::Config;
use crate::engine::job::{Artifact, Name, Outcome};
use crate::object::archive::{self, Member};

const SIDE_FILES: Name = Name("side-files");

pub fn folder(config: &Config) -> Utf8PathBuf {
    config.work_dir().join("side-files")
}

/// The path in that folder, without an extension, for a file's pass: `kernels/a.hip.gfx90a`.
pub fn name(file: &str, arch: Option<&TargetId>) -> String {
    let pass = arch.map_or_else(|| "host".to_owned(), ToString::to_string);
    keep::relative_path(file, &pass)
}

/// A job's output that holds these files, each named by its path in the folder.
pub fn output(files: &[Member]) -> Option<(Name, Artifact)> {
    files.first()?;
    let mut bytes = Vec::new();
    archive::write(files, &mut bytes).ok()?;
    Some((SIDE_FILES, Artifact::Bytes(bytes)))
}

/// Writes a job's side files, whether it has just run or was cached.
pub(super) fn restore(config: &Config, outcome: &Outcome) -> Result<()> {
    let Some(blob) = outcome.optional_output(SIDE_FILES) else {
        return Ok(());
    };
    for Member { name, bytes } in archive::read(&blob.read()?)?.unwrap_or_default() {
        files::write(&folder(config).join(name), &bytes)?;
    }
    Ok(())
}
