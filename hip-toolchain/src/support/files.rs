//! File operations that name their path when they fail and leave nothing half-written.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};

use super::collect::CollectVec;
use super::sort::sort;
use crate::error::{Error, ErrorKind, IoContext, Result};

/// The suffix of a temporary file that is still being written.
pub const PARTIAL_SUFFIX: &str = ".partial";

/// Reads a whole file.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    fs::read(&path).cannot("read", &path)
}

/// Makes a folder and its parents.
pub fn create_dir(path: impl AsRef<Path>) -> Result<()> {
    fs::create_dir_all(&path).cannot("create", &path)
}

/// Replaces `path` atomically, and creates its folder if needed.
pub fn write(path: &Utf8Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |out| out.write_all(bytes).cannot("write", path))
}

/// Like [`write()`], but keeps the modification time of a file that already holds `bytes`.
pub fn write_if_changed(path: &Utf8Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    write(path, bytes)
}

/// Replaces `path` atomically with what `fill` writes. If that fails, `path` stays as it was.
pub fn write_with(
    path: &Utf8Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<()> {
    let partial = format!("{path}.{}{PARTIAL_SUFFIX}", unique_name());
    let file = match (File::create(&partial), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            create_dir(folder)?;
            File::create(&partial)
        }
        (result, _) => result,
    };
    let mut out = BufWriter::with_capacity(1 << 16, file.cannot("write", path)?);
    let result = fill(&mut out).and_then(|()| {
        out.flush()
            .and_then(|()| fs::rename(&partial, path))
            .cannot("write", path)
    });
    if result.is_err() {
        let _ = fs::remove_file(&partial);
    }
    result
}

/// Returns a name that no other thread, process or container that shares a folder will pick.
pub fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    format!(
        "{:x}-{:x}-{:x}",
        std::process::id(),
        now.unwrap_or_default().as_nanos(),
        COUNT.fetch_add(1, Ordering::Relaxed)
    )
}

/// Returns the sorted names of a folder's entries, or none if it cannot be read.
pub fn names_in(folder: &Utf8Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut names = entries
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        .collect_vec();
    sort(&mut names);
    names
}

/// Resolves the links and `..` in as much of an absolute path as exists.
pub fn real_path(path: &Utf8Path) -> Utf8PathBuf {
    match (path.canonicalize_utf8(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    }
}

/// Whether Cargo builds in this folder. It tags a target folder only if it has created it.
pub fn is_build_output(folder: &Utf8Path) -> bool {
    let signs = ["CACHEDIR.TAG", ".rustc_info.json", ".cargo-lock"];
    signs.iter().any(|name| folder.join(name).exists())
}

/// Converts a path to UTF-8, which Cargo requires of the paths that a build script prints.
pub fn utf8(path: PathBuf) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path).map_err(|path| {
        let message = format!("the path `{}` is not valid UTF-8", path.display());
        Error::new(ErrorKind::Config, message).help("rename it: Cargo cannot track such a path")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let path = utf8(folder.path().join("sub/file")).unwrap();
        write(&path, b"old").unwrap();
        let failed = write_with(&path, |out| {
            out.write_all(b"new").unwrap();
            Err(Error::new(ErrorKind::Io, "full"))
        });
        assert!(failed.is_err());
        assert_eq!(read(&path).unwrap(), b"old");
        assert_eq!(names_in(path.parent().unwrap()), ["file"]);
    }
}
