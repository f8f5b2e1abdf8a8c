//! Where the harness finds things, and where it leaves them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use tempfile::TempDir;
use walkdir::WalkDir;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A file or folder in `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures").join(name)
}

/// A new folder that is deleted when dropped.
pub fn scratch_folder() -> TempDir {
    tempfile::Builder::new()
        .prefix("s")
        .tempdir_in(state_folder("scratch"))
        .unwrap()
}

/// Every file below `folder`, sorted. A missing folder has none.
pub fn files_under(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.into_path()).collect()
}

/// The folder that `scripts/toolchains` filled.
pub fn toolchains() -> PathBuf {
    std::env::var_os("HIP_TEST_TOOLCHAINS").map_or("/opt/hip-toolchains".into(), PathBuf::from)
}

/// A folder in `target/hip-tests` that outlives the run.
pub(crate) fn state_folder(name: &str) -> PathBuf {
    // A test binary is TARGET/PROFILE/deps/NAME.
    let binary = std::env::current_exe().unwrap();
    let folder = binary.ancestors().nth(3).unwrap().join("hip-tests");
    let folder = folder.join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Keeps other threads and processes out of `folder` until the result is dropped.
pub(crate) fn lock(folder: &Path) -> File {
    let file = File::create(folder.join("harness.lock")).unwrap();
    flock(&file, FlockOperation::LockExclusive).unwrap();
    file
}

/// Writes a file, and the folders that lead to it.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
