//! One cache folder, with blobs named by their content's hash and records named by a job's key.
//!
//! Files are written atomically and verified when read, so a damaged one is only a cache miss. A
//! file's modification time is the time of its last use.

use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};

use crate::error::{IoContext, Result};
use crate::support::digest::Digest;
use crate::support::{CollectVec, files, os, sort_by};

/// The folder's name includes the format's version, so entries of another version are never read.
const FOLDER: &str = "hip-build-cache-v1";
const BLOBS: &str = "blobs";
const RECORDS: &str = "records";
const LOCK: &str = "lock";
/// A file of byte counts, one on each line. Their sum estimates the store's size without listing
/// it.
const GROWTH: &str = "growth";
/// A file with the start times of the last builds that wrote to the store.
const HISTORY: &str = "history";

/// A cache folder.
#[derive(Debug)]
pub struct Store {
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

impl Store {
    /// Opens the store inside `folder`. Nothing is created until something is written.
    pub fn inside(folder: &Utf8Path) -> Self {
        Self {
            root: folder.join(FOLDER),
            lock: OnceLock::new(),
        }
    }

    /// Returns the folder that holds this store's files and nothing else.
    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Takes a shared lock, which keeps other processes from deleting entries until the store is
    /// dropped.
    pub fn lock_shared(&self) {
        self.lock_file().into_iter().for_each(os::lock_shared);
    }

    /// Releases any shared lock and tries to take the exclusive one, which makes new builds wait
    /// until the store is dropped. Returns false if another process is using the store.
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

    /// Returns where the blob with this digest is, or would be.
    pub fn blob_path(&self, digest: &Digest) -> Utf8PathBuf {
        self.path(BLOBS, digest)
    }

    /// Reads a blob and marks it as used. Returns `None` if it is missing or damaged.
    pub fn read_blob(&self, digest: &Digest) -> Option<Vec<u8>> {
        read_and_touch(&self.blob_path(digest)).filter(|bytes| Digest::of(bytes) == *digest)
    }

    /// Returns whether an intact blob exists, and marks it as used. This takes constant memory.
    pub fn has_blob(&self, digest: &Digest) -> bool {
        File::open(self.blob_path(digest)).is_ok_and(|file| {
            touch(&file);
            Digest::of_open_file(&file).is_ok_and(|found| found == *digest)
        })
    }

    /// Stores `bytes`, whose digest the caller has computed.
    pub fn write_blob(&self, digest: &Digest, bytes: &[u8]) -> Result<()> {
        files::write(&self.blob_path(digest), bytes)
    }

    /// Moves a file into the store as a blob, or copies it if it is on another file system.
    pub fn adopt_blob(&self, digest: &Digest, file: &Utf8Path) -> Result<()> {
        let path = self.blob_path(digest);
        fs::rename(file, &path).or_else(|_| {
            files::write_with(&path, |out| {
                let mut source = File::open(file).cannot("read", file)?;
                std::io::copy(&mut source, out)
                    .map(drop)
                    .cannot("write", &path)
            })
        })
    }

    /// Reads a record and marks it as used. Returns `None` if it is missing or damaged.
    pub fn read_record(&self, key: &Digest) -> Option<String> {
        let text = String::from_utf8(read_and_touch(&self.path(RECORDS, key))?).ok()?;
        let (checksum, body) = text.split_at_checked(key.as_str().len())?;
        (Digest::of_parts([key.as_str(), body]).as_str() == checksum).then(|| body.to_owned())
    }

    /// Stores a record, behind a checksum of its key and body.
    pub fn write_record(&self, key: &Digest, body: &str) -> Result<()> {
        let checksum = Digest::of_parts([key.as_str(), body]);
        files::write(
            &self.path(RECORDS, key),
            format!("{checksum}{body}").as_bytes(),
        )
    }

    fn path(&self, kind: &str, name: &Digest) -> Utf8PathBuf {
        [self.root.as_str(), "/", kind, "/", name.as_str()]
            .concat()
            .into()
    }

    /// Returns the number and total size of the entries.
    pub fn usage(&self) -> Usage {
        total(&self.entries())
    }

    /// Deletes the least recently used entries until at most `limit` bytes are left, and returns
    /// the amount deleted. Call [`Store::try_lock_exclusive`] first.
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

    /// Records that a build added `added` bytes, and shrinks the store if that takes it past
    /// `limit`.
    pub fn keep_under(&self, limit: u64, added: u64) {
        let path = self.root.join(GROWTH);
        if added > 0 {
            let file = OpenOptions::new().append(true).create(true).open(&path);
            let _ = file.and_then(|mut file| file.write_all(format!("{added}\n").as_bytes()));
        }
        let counts = numbers_in(&path);
        let is_over = counts.is_empty() || counts.into_iter().fold(0, u64::saturating_add) > limit;
        // Of the builds that share the store, the last one to end gets the lock. Shrinking to a
        // tenth below the limit avoids listing a full store after every build.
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
                if metadata.is_file() && Digest::parse(stem).is_some() {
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

fn read_and_touch(path: &Utf8Path) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    touch(&file);
    Some(bytes)
}

/// Marks a file as used. Failure is ignored: it happens in a read-only store, which is never
/// pruned.
fn touch(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store() -> (tempfile::TempDir, Store) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::inside(Utf8Path::from_path(folder.path()).unwrap());
        (folder, store)
    }

    #[test]
    fn damage_is_a_miss() {
        let (_folder, store) = store();
        let (key, other) = (Digest::of(b"key"), Digest::of(b"other"));
        store.write_record(&key, "body").unwrap();
        store.write_blob(&key, b"key").unwrap();
        assert_eq!(store.read_record(&key).as_deref(), Some("body"));
        assert!(store.has_blob(&key));

        fs::rename(store.path(RECORDS, &key), store.path(RECORDS, &other)).unwrap();
        fs::write(store.blob_path(&key), b"ke").unwrap();
        assert_eq!(store.read_record(&other), None);
        assert!(!store.has_blob(&key) && store.read_blob(&key).is_none());
    }

    #[test]
    fn shrinking_takes_the_least_recently_used_and_spares_foreign_files() {
        let (_folder, store) = store();
        let [old, new] = [b"old", b"new"].map(|bytes| {
            let digest = Digest::of(bytes);
            store.write_blob(&digest, bytes).unwrap();
            digest
        });
        File::open(store.blob_path(&old))
            .unwrap()
            .set_modified(UNIX_EPOCH)
            .unwrap();
        let foreign = store.root.join(BLOBS).join("notes.txt");
        fs::write(&foreign, "mine").unwrap();

        assert_eq!(store.shrink_to(3), Usage { files: 1, bytes: 3 });
        assert!(store.has_blob(&new) && !store.has_blob(&old));
        store.shrink_to(0);
        assert!(store.usage() == Usage::default() && foreign.exists());
    }

    #[test]
    fn a_store_in_use_cannot_be_owned() {
        let (folder, build) = store();
        build.lock_shared();
        let pruner = Store::inside(Utf8Path::from_path(folder.path()).unwrap());
        assert!(!pruner.try_lock_exclusive());
    }
}
