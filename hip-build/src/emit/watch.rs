//! Tells Cargo when to run the build script again.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::env::Watched;
use hip_toolchain::support::{files, os};
use hip_toolchain::{IoContext, Result};

use super::cargo::Directives;

const FOLDER_PREFIX: &str = "absent-";

/// Adds a `rerun-if` line for everything that the build looked at.
pub fn add(
    watched: &Watched,
    out_dir: &Utf8Path,
    work_dir: &Utf8Path,
    directives: &mut Directives,
) {
    for variable in &watched.variables {
        directives.add("rerun-if-env-changed", variable);
    }
    let mut absent = Vec::new();
    // Files in `OUT_DIR` are written while the script runs, so Cargo would always see them as changed.
    let real = out_dir
        .canonicalize_utf8()
        .unwrap_or_else(|_| out_dir.to_owned());
    let is_generated = |path: &str| {
        let mut rests = [out_dir, &real]
            .into_iter()
            .filter_map(|folder| path.strip_prefix(folder.as_str()));
        rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    for path in &watched.paths {
        // A link in `OUT_DIR` may lead back to the sources.
        let path = match is_generated(path) {
            true => without_links(Utf8Path::new(path)).into_string(),
            false => path.clone(),
        };
        match fs::metadata(&path) {
            _ if is_generated(&path) => {}
            Ok(_) => directives.add("rerun-if-changed", path),
            Err(_) => absent.push(path),
        }
    }
    // On a file system without symbolic links, a file that appears later does not rerun the script.
    if let Ok(folder) = link_to_absent(&absent, work_dir) {
        directives.add("rerun-if-changed", folder);
    }
}

/// A path with the links resolved in as much of it as exists.
fn without_links(path: &Utf8Path) -> Utf8PathBuf {
    match (path.canonicalize_utf8(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => without_links(parent).join(name),
        _ => path.to_owned(),
    }
}

/// Makes a folder that looks changed as soon as one of `paths` exists.
///
/// Given an absent path, Cargo reruns every time; given its parent, after any change below it. But in
/// a watched folder, Cargo skips a dangling link until it leads somewhere.
fn link_to_absent(paths: &[String], work_dir: &Utf8Path) -> Result<Utf8PathBuf> {
    let name = format!("{FOLDER_PREFIX}{}", Digest::of_parts(paths).short());
    let folder = work_dir.join(&name);
    if !folder.exists() {
        let partial = work_dir.join(format!("{FOLDER_PREFIX}new"));
        for old in files::names_in(work_dir)
            .iter()
            .filter(|old| old.starts_with(FOLDER_PREFIX))
        {
            let _ = fs::remove_dir_all(work_dir.join(old));
        }
        files::create_dir(&partial)?;
        for (index, path) in paths.iter().enumerate() {
            os::symlink(Utf8Path::new(path), &partial.join(index.to_string()))
                .cannot("link to", path)?;
        }
        fs::rename(&partial, &folder).cannot("create", &folder)?;
    }
    // The folder was made while the script ran, which Cargo would count as a change.
    let long_ago = UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    File::open(&folder)
        .and_then(|open| open.set_modified(long_ago))
        .cannot("backdate", &folder)?;
    Ok(folder)
}
