//! Tells Cargo when to run the build script again.
//!
//! Given an absent path, Cargo would rerun always; given its folder, after any change there. But in a
//! watched folder it skips a link until that leads somewhere, so absent files are watched through
//! dangling links. Sandboxes refuse those in `OUT_DIR`, so they lie beside it. Under another build
//! system, each absent file's nearest folder is watched instead.

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::cache::shared;
use hip_toolchain::support::env::{Env, Watched};
use hip_toolchain::support::{PushAll, SortedSet, files, os};
use hip_toolchain::{IoContext, Result};

use super::cargo::Directives;
use super::rewritten;
use crate::config::out_dirs;
use crate::digest::Digest;

const FOLDER_PREFIX: &str = "absent-";

/// Adds a `rerun-if` line for everything that was looked at. With `is_first`, no earlier line of this
/// run of the script names a folder of links.
pub fn add(watched: &Watched, env: &Env, is_first: bool, directives: &mut Directives) {
    let Some(out_dir) = env.peek("OUT_DIR").map(Utf8Path::new) else {
        return;
    };
    for variable in &watched.variables {
        directives.add("rerun-if-env-changed", variable);
    }
    let mut present = Vec::new();
    let mut absent = Vec::new();
    // Files in `OUT_DIR` are written while the script runs, so Cargo would always see them as changed.
    let real = files::real_path(out_dir);
    let is_generated = |path: &str| {
        let mut rests = [out_dir, &real]
            .into_iter()
            .filter_map(|folder| path.strip_prefix(folder.as_str()));
        rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let mut written = vec![real.clone()];
    written.push_all((env.peek(shared::VARIABLE)).map(|cache| files::real_path(cache.into())));
    for path in &watched.paths {
        // A link in `OUT_DIR` may lead back to the sources.
        let path = match is_generated(path) {
            true => files::real_path(Utf8Path::new(path)).into_string(),
            false => path.clone(),
        };
        match fs::metadata(&path) {
            _ if is_generated(&path) => {}
            Ok(metadata) if metadata.is_dir() => {
                let parts = parts_to_watch(Utf8Path::new(&path), &written, &mut SortedSet::new());
                present.extend(parts.unwrap_or_else(|| vec![path]));
            }
            Ok(_) => present.push(path),
            Err(_) => absent.push(path),
        }
    }
    let ours = out_dirs::folder_for_links(out_dir);
    if let Some((ours, start)) = ours.as_ref().zip(out_dirs::script_start(out_dir)) {
        rewritten::warn(&present, start, ours, directives);
    }
    match ours.and_then(|ours| link_to_absent(&absent, &ours, is_first).ok()) {
        Some(folder) => present.push(folder.into_string()),
        None => present.extend(nearest_folders(&absent).into_vec()),
    }
    for path in present {
        directives.add("rerun-if-changed", path);
    }
}

/// Stands in for [`link_to_absent`] where no links can be made, at the price of a rerun for any new
/// entry of these folders.
fn nearest_folders(absent: &[String]) -> SortedSet<String> {
    let mut folders = SortedSet::new();
    for path in absent {
        let nearest = Utf8Path::new(path).ancestors().find(|it| it.is_dir());
        folders.extend(nearest.and_then(|it| without_contents(&files::real_path(it))));
    }
    folders
}

/// The paths that stand for a folder with something below it that builds or tools write to: a target
/// folder, one of `written`, or a hidden folder. Cargo watches all that is below a folder, and would
/// rerun every time. Returns `None` for a folder that can be watched whole.
fn parts_to_watch(
    folder: &Utf8Path,
    written: &[Utf8PathBuf],
    visited: &mut SortedSet<String>,
) -> Option<Vec<String>> {
    let real = files::real_path(folder);
    let is_below = !visited.is_empty();
    let is_written = written.contains(&real) || files::is_build_output(folder);
    // `visited` stops cycles of symbolic links.
    if !visited.insert(real.to_string()) || is_below && is_written {
        return Some(Vec::new());
    }
    let (mut parts, mut is_whole) = (Vec::new(), true);
    for name in files::names_in(folder) {
        let path = folder.join(&name);
        if !path.is_dir() {
            continue;
        }
        let inner = match name.starts_with('.') {
            true => Some(Vec::new()),
            false => parts_to_watch(&path, written, visited),
        };
        is_whole &= inner.is_none();
        parts.extend(inner.unwrap_or_else(|| vec![path.into_string()]));
    }
    parts.extend(without_contents(&real));
    (!is_whole).then_some(parts)
}

/// A spelling of a folder's real path under which Cargo sees only the folder's own time, which
/// changes when an entry is added, removed or renamed.
///
/// The spelling is as long as a path can be, so no path below it can be read, and Cargo skips what it
/// cannot read. The `..` keeps Cargo from trimming the padding off with the package's path.
fn without_contents(real: &Utf8Path) -> Option<String> {
    const MAX_PATH_LENGTH: usize = 4095;
    let name = real.file_name()?;
    let length = real.as_str().len() + "/..".len() + name.len();
    let slashes = "/".repeat(MAX_PATH_LENGTH.checked_sub(length)?);
    let path = format!("{real}/..{slashes}{name}");
    (fs::metadata(&path).is_ok() && fs::metadata(format!("{path}/.")).is_err()).then_some(path)
}

/// Makes a folder that looks changed as soon as one of `paths` exists.
///
/// Given an absent path, Cargo reruns every time; given its parent, after any change below it. But in
/// a watched folder, Cargo skips a dangling link until it leads somewhere.
fn link_to_absent(paths: &[String], parent: &Utf8Path, is_first: bool) -> Result<Utf8PathBuf> {
    let name = format!("{FOLDER_PREFIX}{}", Digest::of_parts(paths).short());
    let folder = parent.join(&name);
    if !folder.exists() {
        let partial = parent.join(format!("{FOLDER_PREFIX}new"));
        for old in files::names_in(parent)
            .iter()
            .filter(|old| is_first && old.starts_with(FOLDER_PREFIX))
        {
            let _ = fs::remove_dir_all(parent.join(old));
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
