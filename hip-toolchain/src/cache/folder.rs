//! One cache folder's layout, lock and size. hip-build's `engine/store.rs` reads and writes its
//! entries, and sets an entry's modification time whenever it uses it.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};

use crate::support::{CollectVec, files, os, sort_by};

/// The folder's name includes the format's version, so entries of another version are never read.
const FOLDER: &str = "hip-build-cache-v1";
/// The subfolder for the files that jobs produce.
pub const BLOBS: &str = "blobs";
/// The subfolder for the lists of what each job produced.
pub const RECORDS: &str = "records";
/// The length of an entry's name, which is all hex digits.
const NAME_LENGTH: usize = 32;
const LOCK: &str = "lock";
/// A file of byte counts, one on each line. Their sum estimates the folder's size without listing
/// it.
const GROWTH: &str = "growth";
/// A file with the start times of the last builds that wrote to the folder.
const HISTORY: &str = "history";

/// A cache folder.
#[derive(Debug)]
pub struct Folder {
    root: Utf8PathBuf,
    lock: OnceLock<Option<File>>,
}

/// An amount of cached data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of files.
    pub files: u64,
    /// Their total size.
    pub bytes: u64,
}

struct Entry {
    used: SystemTime,
    size: u64,
    path: Utf8PathBuf,
}

impl Folder {
    /// Opens the cache folder inside `parent`. Nothing is created until something is written.
    pub fn inside(parent: &Utf8Path) -> Self {
        Self {
            root: parent.join(FOLDER),
            lock: OnceLock::new(),
        }
    }

    /// Returns the folder's path. It holds the cache's files and nothing else.
    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Takes a shared lock, which keeps other processes from deleting entries until the folder is
    /// dropped.
    pub fn lock_shared(&self) {
        self.lock_file().into_iter().for_each(os::lock_shared);
    }

    /// Releases any shared lock and tries to take the exclusive one, which makes new builds wait
    /// until the folder is dropped. Returns false if another process is using the folder.
    pub fn try_lock_exclusive(&self) -> bool {
        self.lock_file().is_none_or(os::try_lock_exclusive)
    }

    fn lock_file(&self) -> Option<&File> {
        let open = || {
            let _ = fs::create_dir_all(&self.root);
            let path = self.root.join(LOCK);
            File::open(&path).or_else(|_| File::create(&path)).ok()
        };
        self.lock.get_or_init(open).as_ref()
    }

    /// Returns the path of an entry. `kind` is [`BLOBS`] or [`RECORDS`], and `name` is a digest.
    pub fn entry(&self, kind: &str, name: &str) -> Utf8PathBuf {
        [self.root.as_str(), "/", kind, "/", name].concat().into()
    }

    /// Returns the number and total size of the entries.
    pub fn usage(&self) -> Usage {
        total(&self.entries())
    }

    /// Deletes the least recently used entries until at most `limit` bytes are left, and returns
    /// the amount deleted. Call [`Folder::try_lock_exclusive`] first.
    pub fn shrink_to(&self, limit: u64) -> Usage {
        let mut entries = self.entries();
        sort_by(&mut entries, &|a, b| a.used.cmp(&b.used));
        let mut left = total(&entries).bytes;
        entries.retain(|entry| {
            let is_partial = entry.path.as_str().ends_with(files::PARTIAL_SUFFIX);
            let removed =
                (left > limit || limit == 0 || is_partial) && fs::remove_file(&entry.path).is_ok();
            left -= if removed { entry.size } else { 0 };
            removed
        });
        let _ = fs::write(self.root.join(GROWTH), format!("{left}\n"));
        total(&entries)
    }

    /// Records that a build added `added` bytes, and shrinks the folder if that takes it past
    /// `limit`.
    pub fn keep_under(&self, limit: u64, added: u64) {
        let path = self.root.join(GROWTH);
        if added > 0 {
            let file = OpenOptions::new().append(true).create(true).open(&path);
            let _ = file.and_then(|mut file| file.write_all(format!("{added}\n").as_bytes()));
        }
        let counts = numbers_in(&path);
        let is_over = counts.is_empty() || counts.into_iter().fold(0, u64::saturating_add) > limit;
        // Of the builds that share the folder, the last one to end gets the lock. Shrinking to a
        // tenth below the limit avoids listing a full folder after every build.
        if is_over && self.try_lock_exclusive() {
            self.shrink_to(limit - limit / 10);
        }
    }

    /// Deletes the entries that none of the last few builds has used. The latest began at
    /// `started`.
    pub fn forget_old_builds(&self, started: SystemTime) {
        const BUILDS_KEPT: usize = 4;
        // File times come from a coarser clock than `started`.
        const CLOCK_TICK: Duration = Duration::from_millis(20);
        let path = self.root.join(HISTORY);
        let mut starts = numbers_in(&path);
        let this_start = started
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as u64;
        starts.retain(|&start| start < this_start);
        starts.push(this_start);
        let kept = &starts[starts.len().saturating_sub(BUILDS_KEPT)..];
        if kept.len() < starts.len() {
            let oldest = UNIX_EPOCH + Duration::from_millis(kept[0]).saturating_sub(CLOCK_TICK);
            for entry in self.entries().iter().filter(|entry| entry.used < oldest) {
                let _ = fs::remove_file(&entry.path);
            }
        }
        let _ = fs::write(
            path,
            kept.iter()
                .map(|start| format!("{start}\n"))
                .collect::<String>(),
        );
    }

    /// Lists only files that are named by a digest, so that a user's own files are never deleted.
    fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for folder in [BLOBS, RECORDS].map(|kind| self.root.join(kind)) {
            for file in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let (Ok(name), Ok(metadata)) = (file.file_name().into_string(), file.metadata())
                else {
                    continue;
                };
                let stem = match name.strip_suffix(files::PARTIAL_SUFFIX) {
                    Some(partial) => partial.split('.').next().unwrap_or_default(),
                    None => &name,
                };
                if metadata.is_file() && is_entry_name(stem) {
                    entries.push(Entry {
                        used: metadata.modified().unwrap_or(UNIX_EPOCH),
                        size: metadata.len(),
                        path: [folder.as_str(), "/", &name].concat().into(),
                    });
                }
            }
        }
        entries
    }
}

/// Returns whether `text` has the form of a digest.
pub fn is_entry_name(text: &str) -> bool {
    text.len() == NAME_LENGTH && !text.starts_with('+') && u128::from_str_radix(text, 16).is_ok()
}

fn total(entries: &[Entry]) -> Usage {
    Usage {
        files: entries.len() as u64,
        bytes: entries.iter().map(|entry| entry.size).sum(),
    }
}

fn numbers_in(path: &Utf8Path) -> Vec<u64> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines()
        .filter_map(|line| line.parse().ok())
        .collect_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder() -> (tempfile::TempDir, Folder) {
        let parent = tempfile::tempdir().unwrap();
        let folder = Folder::inside(Utf8Path::from_path(parent.path()).unwrap());
        (parent, folder)
    }

    #[test]
    fn shrinking_takes_the_least_recently_used_and_spares_foreign_files() {
        let (_parent, folder) = folder();
        let [old, new] = ["0", "f"].map(|digit| folder.entry(BLOBS, &digit.repeat(NAME_LENGTH)));
        files::write(&old, b"old").unwrap();
        files::write(&new, b"new").unwrap();
        File::open(&old).unwrap().set_modified(UNIX_EPOCH).unwrap();
        let foreign = folder.root.join(BLOBS).join("notes.txt");
        fs::write(&foreign, "mine").unwrap();

        assert_eq!(folder.shrink_to(3), Usage { files: 1, bytes: 3 });
        assert!(new.exists() && !old.exists());
        folder.shrink_to(0);
        assert!(folder.usage() == Usage::default() && foreign.exists());
    }

    #[test]
    fn a_folder_in_use_cannot_be_owned() {
        let (parent, build) = folder();
        build.lock_shared();
        let pruner = Folder::inside(Utf8Path::from_path(parent.path()).unwrap());
        assert!(!pruner.try_lock_exclusive());
    }
}
