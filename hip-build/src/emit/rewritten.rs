//! Finds the watched files that make Cargo run a build script in every build.

use std::fs;
use std::time::SystemTime;

use camino::Utf8Path;
use hip_toolchain::support::{SortedSet, files};

use super::cargo::Directives;

const MAX_NAMED: usize = 3;

/// Warns of what was written after `start` in the script's previous run as well, for which it keeps a
/// list in `folder`. Once is no fault: that is a header's first making, or an edit during a build.
pub fn warn(watched: &[String], start: SystemTime, folder: &Utf8Path, directives: &mut Directives) {
    let mut written = SortedSet::new();
    for path in watched {
        find_newer(path.as_str().into(), start, &mut written);
    }
    let list = folder.join("rewritten");
    let before = fs::read_to_string(&list).unwrap_or_default();
    let _ = files::write_if_changed(&list, written.join("\n").as_bytes());
    let again = (written.iter()).filter(|path| before.lines().any(|line| line == *path));
    for path in again.take(MAX_NAMED) {
        directives.warn(&format!(
            "`{path}` is newer than the start of the build script once more, so Cargo runs the script in every build; \
             if the script writes it, do that in `OUT_DIR`, or only when its text changes"
        ));
    }
}

/// A folder counts only if nothing in it does, since a new file changes its folder too.
fn find_newer(path: &Utf8Path, start: SystemTime, found: &mut SortedSet<String>) -> bool {
    let Ok(metadata) = path.metadata() else {
        return false;
    };
    let mut is_newer = false;
    if metadata.is_dir() && !path.is_symlink() {
        for name in files::names_in(path) {
            is_newer |= find_newer(&path.join(name), start, found);
        }
    }
    if !is_newer && metadata.modified().is_ok_and(|time| time > start) {
        found.insert(files::real_path(path).into_string());
        return true;
    }
    is_newer
}
