//! What this build has seen of the file system. Each file is hashed once.

use std::collections::HashMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::lock;
use hip_toolchain::support::os::{
    Stamp, {self},
};

use super::cache::Cache;

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Nothing,
    File(Stamp),
    /// A folder or a device.
    Other,
}

#[derive(Clone)]
struct Sighting {
    found: Found,
    at: SystemTime,
    digest: Option<Digest>,
}

/// The first sighting of each absolute path. All keys of one build come from the same sightings.
pub struct Snapshot {
    sightings: Mutex<HashMap<String, Sighting>>,
    cache: Arc<Cache>,
    disturbed: AtomicBool,
}

impl Snapshot {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            sightings: Mutex::default(),
            cache,
            disturbed: AtomicBool::new(false),
        }
    }

    pub fn look(&self, path: &str) -> Found {
        self.sighting(path).found
    }

    pub fn is_file(&self, path: &str) -> bool {
        matches!(self.look(path), Found::File(_))
    }

    /// The hash of a file's content, or `None` if there is no such file to read.
    pub fn digest(&self, path: &str) -> Option<Digest> {
        let sighting = self.sighting(path);
        match (sighting.digest, sighting.found) {
            (Some(digest), _) => Some(digest),
            (None, Found::File(_)) => {
                let digest = Digest::of_file(path).ok()?;
                lock(&self.sightings).get_mut(path)?.digest = Some(digest.clone());
                Some(digest)
            }
            (None, _) => None,
        }
    }

    /// Identifies a program or library of the toolchain, which can be too big to hash in each build.
    pub fn tool_digest(&self, path: &str) -> Option<Digest> {
        const SMALL: u64 = 1 << 20;
        // Past any file system's clock tick, so that a later write must change the stamp.
        const SETTLED: Duration = Duration::from_secs(2);
        let sighting = self.sighting(path);
        let Found::File(stamp) = sighting.found else {
            return None;
        };
        if stamp.size < SMALL {
            return self.digest(path);
        }
        let by_stamp = Digest::of_parts([path, &format!("{stamp:?}")]);
        // Only a shared cache can meet the same content under another stamp.
        if !self.cache.is_shared() {
            return Some(by_stamp);
        }
        let known = self
            .cache
            .records(&by_stamp)
            .find_map(|text| Digest::parse(&text));
        known.or_else(|| {
            let digest = self.digest(path)?;
            if changed_before(stamp, sighting.at - SETTLED) {
                self.cache.put_record(&by_stamp, digest.as_str());
            }
            Some(digest)
        })
    }

    /// Whether a job that began at `start` and has ended saw the path as this snapshot has it.
    pub fn was_steady(&self, path: &str, start: SystemTime) -> bool {
        let sighting = self.sighting(path);
        let steady = look_now(path) == sighting.found
            && match sighting.found {
                Found::File(stamp) => sighting.at <= start || changed_before(stamp, start),
                Found::Nothing | Found::Other => true,
            };
        self.disturbed.fetch_or(!steady, Ordering::Relaxed);
        steady
    }

    /// Looks at everything again, and says whether something changed during the build.
    pub fn refresh(&self) -> bool {
        let mut changed = self.disturbed.swap(false, Ordering::Relaxed);
        for (path, sighting) in lock(&self.sightings).iter_mut() {
            if look_now(path) != sighting.found {
                *sighting = sight(path);
                changed = true;
            }
        }
        changed
    }

    fn sighting(&self, path: &str) -> Sighting {
        let mut sightings = lock(&self.sightings);
        if let Some(known) = sightings.get(path) {
            return known.clone();
        }
        let new = sight(path);
        sightings.insert(path.to_owned(), new.clone());
        new
    }
}

fn sight(path: &str) -> Sighting {
    Sighting {
        found: look_now(path),
        at: SystemTime::now(),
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
