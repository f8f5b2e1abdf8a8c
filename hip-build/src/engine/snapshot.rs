//! The file system as this build first saw it. Each file is hashed once.

use std::collections::HashMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hip_toolchain::support::lock;
use hip_toolchain::support::os::{self, Stamp};

use super::cache::Cache;
use crate::digest::Digest;

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Nothing,
    File(Stamp),
    /// A folder or a device.
    Other,
}

#[derive(Clone)]
struct Entry {
    found: Found,
    seen_at: SystemTime,
    /// Filled in when first needed.
    digest: Option<Digest>,
}

/// What was at each absolute path when it was first looked at, so that all keys of a build agree.
pub struct Snapshot {
    entries: Mutex<HashMap<String, Entry>>,
    cache: Arc<Cache>,
    /// Set once a file is found to have changed while a job ran.
    saw_change: AtomicBool,
}

impl Snapshot {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            entries: Mutex::default(),
            cache,
            saw_change: AtomicBool::new(false),
        }
    }

    pub fn look(&self, path: &str) -> Found {
        self.entry(path).found
    }

    pub fn is_file(&self, path: &str) -> bool {
        matches!(self.look(path), Found::File(_))
    }

    /// The hash of a file's content, or `None` if there is no such file to read.
    pub fn digest(&self, path: &str) -> Option<Digest> {
        let entry = self.entry(path);
        match (entry.digest, entry.found) {
            (Some(digest), _) => Some(digest),
            (None, Found::File(_)) => {
                let digest = Digest::of_file(path).ok()?;
                lock(&self.entries).get_mut(path)?.digest = Some(digest.clone());
                Some(digest)
            }
            (None, _) => None,
        }
    }

    /// Identifies a program or library of the toolchain, which can be too big to hash in each build.
    pub fn tool_digest(&self, path: &str) -> Option<Digest> {
        const MAX_BYTES_ALWAYS_HASHED: u64 = 1 << 20;
        // Longer than any file system's clock tick. Once a file is this old, a write must change its stamp.
        const MIN_AGE: Duration = Duration::from_secs(2);
        let entry = self.entry(path);
        let Found::File(stamp) = entry.found else {
            return None;
        };
        if stamp.size < MAX_BYTES_ALWAYS_HASHED {
            return self.digest(path);
        }
        let by_stamp = Digest::of_parts([path, &format!("{stamp:?}")]);
        // The stamp alone is a good key, unless the cache is shared: other machines and installs
        // have the same tool under other stamps. The content is then hashed once for each stamp.
        if !self.cache.is_shared() {
            return Some(by_stamp);
        }
        let known = self
            .cache
            .records(&by_stamp)
            .find_map(|text| Digest::parse(&text));
        known.or_else(|| {
            let digest = self.digest(path)?;
            if changed_before(stamp, entry.seen_at - MIN_AGE) {
                self.cache.put_record(&by_stamp, digest.as_str());
            }
            Some(digest)
        })
    }

    /// Whether the path has been as this snapshot has it from `start` until now.
    pub fn is_unchanged_since(&self, path: &str, start: SystemTime) -> bool {
        let entry = self.entry(path);
        let unchanged = look_now(path) == entry.found
            && match entry.found {
                Found::File(stamp) => entry.seen_at <= start || changed_before(stamp, start),
                Found::Nothing | Found::Other => true,
            };
        self.saw_change.fetch_or(!unchanged, Ordering::Relaxed);
        unchanged
    }

    /// Looks at every path again, and returns whether any changed during the build.
    pub fn refresh(&self) -> bool {
        let mut changed = self.saw_change.swap(false, Ordering::Relaxed);
        for (path, entry) in lock(&self.entries).iter_mut() {
            if look_now(path) != entry.found {
                *entry = new_entry(path);
                changed = true;
            }
        }
        changed
    }

    fn entry(&self, path: &str) -> Entry {
        let mut entries = lock(&self.entries);
        if let Some(known) = entries.get(path) {
            return known.clone();
        }
        let new = new_entry(path);
        entries.insert(path.to_owned(), new.clone());
        new
    }
}

fn new_entry(path: &str) -> Entry {
    Entry {
        found: look_now(path),
        seen_at: SystemTime::now(),
        digest: None,
    }
}

fn look_now(path: &str) -> Found {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Found::File(os::stamp(&metadata)),
        Ok(_) => Found::Other,
        Err(_) => Found::Nothing,
    }
}

fn changed_before(stamp: Stamp, moment: SystemTime) -> bool {
    let since_1970 = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
    stamp.changed < since_1970.as_nanos() as i128
}
