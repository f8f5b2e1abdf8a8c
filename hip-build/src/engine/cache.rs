//! The cache of one build: the shared store, the library's own, and those of other libraries.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::{CollectVec, PushAll, SortedSet, files, lock};
use hip_toolchain::{IoContext, Result};

use super::store::Store;
use crate::digest::Digest;

/// A file in a store, whose content has been checked against its digest.
#[derive(Clone, Debug)]
pub struct Blob {
    pub digest: Digest,
    pub path: Utf8PathBuf,
}

impl Blob {
    pub fn read(&self) -> Result<Vec<u8>> {
        files::read(&self.path)
    }

    pub fn read_text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read()?).into_owned())
    }
}

/// Reads from every store. Writes to the shared one if it can, and otherwise to the library's own.
pub struct Cache {
    /// The store that projects share, with its size limit in bytes.
    shared: Option<(Writable, u64)>,
    own: Writable,
    /// The stores of other libraries.
    read_only: Vec<Store>,
    /// Whether records are read and written. Blobs are always stored: jobs pass files through them.
    is_enabled: bool,
    /// What [`Cache::put_text_once`] has written in this build.
    written_once: Mutex<SortedSet<Digest>>,
    started: SystemTime,
}

/// A store, and how much this build has written to it.
struct Writable {
    store: Store,
    bytes_written: AtomicU64,
}

impl Writable {
    fn new(store: Store) -> Self {
        let bytes_written = AtomicU64::new(0);
        Self {
            store,
            bytes_written,
        }
    }

    fn bytes_written(&self) -> u64 {
        self.bytes_written.load(Ordering::Relaxed)
    }
}

impl Cache {
    /// `shared` comes with its size limit in bytes.
    pub fn new(own: Store, shared: Option<(Store, u64)>, read_only: Vec<Store>) -> Self {
        if let Some((store, _)) = &shared {
            store.folder.lock_shared();
        }
        Self {
            shared: shared.map(|(store, limit)| (Writable::new(store), limit)),
            own: Writable::new(own),
            read_only,
            is_enabled: true,
            written_once: Mutex::default(),
            started: SystemTime::now(),
        }
    }

    /// A cache that never hits.
    pub fn disabled(own: Store) -> Self {
        Self {
            is_enabled: false,
            ..Self::new(own, None, Vec::new())
        }
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// All stores, in the order in which they are searched.
    fn stores(&self) -> Vec<&Store> {
        let mut stores = self
            .shared
            .iter()
            .map(|(shared, _)| &shared.store)
            .collect_vec();
        stores.push(&self.own.store);
        stores.push_all(&self.read_only);
        stores
    }

    /// Each store's record for `key`.
    pub fn records<'a>(&'a self, key: &'a Digest) -> impl Iterator<Item = String> + 'a {
        let stores = if self.is_enabled {
            self.stores()
        } else {
            Vec::new()
        };
        stores
            .into_iter()
            .filter_map(|store| store.read_record(key))
    }

    /// Ignores failure: a record that cannot be written only costs a later miss.
    pub fn put_record(&self, key: &Digest, body: &str) {
        if self.is_enabled {
            let size = key.as_str().len() + body.len();
            let _ = self.write(size as u64, |store| store.write_record(key, body));
        }
    }

    pub fn blob(&self, digest: &Digest) -> Option<Blob> {
        let store = self
            .stores()
            .into_iter()
            .find(|store| store.has_blob(digest))?;
        Some(blob_in(store, digest.clone()))
    }

    pub fn text(&self, digest: &Digest) -> Option<String> {
        let bytes = self
            .stores()
            .into_iter()
            .find_map(|store| store.read_blob(digest))?;
        String::from_utf8(bytes).ok()
    }

    pub fn put_bytes(&self, bytes: &[u8]) -> Result<Blob> {
        let digest = Digest::of(bytes);
        let store = self.write(bytes.len() as u64, |store| store.write_blob(&digest, bytes))?;
        Ok(blob_in(store, digest))
    }

    /// As [`Cache::put_bytes`], but writes nothing if a store has the bytes already. It suits an input
    /// that every build reads again, which would otherwise be rewritten each time.
    pub fn put_bytes_if_absent(&self, bytes: &[u8]) -> Result<Blob> {
        self.blob(&Digest::of(bytes))
            .map_or_else(|| self.put_bytes(bytes), Ok)
    }

    /// Stores a text that many jobs produce, the first time that this build sees it.
    pub fn put_text_once(&self, digest: &Digest, text: &str) -> Result<()> {
        let mut written = lock(&self.written_once);
        if !written.contains(digest) {
            written.insert(self.put_bytes(text.as_bytes())?.digest);
        }
        Ok(())
    }

    /// Moves a file into the cache.
    pub fn put_file(&self, file: &Utf8Path) -> Result<Blob> {
        let digest = Digest::of_file(file).cannot("read the tool's output", file)?;
        let size = file.metadata().cannot("read", file)?.len();
        let store = self.write(size, |store| store.adopt_blob(&digest, file))?;
        Ok(blob_in(store, digest))
    }

    fn write(&self, size: u64, write: impl Fn(&Store) -> Result<()>) -> Result<&Store> {
        let written = match &self.shared {
            Some((shared, _)) if write(&shared.store).is_ok() => shared,
            _ => write(&self.own.store).map(|()| &self.own)?,
        };
        written.bytes_written.fetch_add(size, Ordering::Relaxed);
        Ok(&written.store)
    }

    /// Prunes the stores to their limits. No [`Blob`] may be used afterwards.
    ///
    /// A failed build has not used all that the next one needs, so it leaves the library's store alone.
    pub fn prune(&self, succeeded: bool) {
        if succeeded && self.own.bytes_written() > 0 {
            self.own.store.folder.forget_old_builds(self.started);
        }
        if let Some((shared, limit)) = &self.shared {
            shared
                .store
                .folder
                .keep_under(*limit, shared.bytes_written());
        }
    }
}

fn blob_in(store: &Store, digest: Digest) -> Blob {
    Blob {
        path: store.blob_path(&digest),
        digest,
    }
}
