//! The stores of one build, seen as one.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::cache::store::Store;
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::{files, lock};
use hip_toolchain::{IoContext, Result};

/// A checked file in a store.
#[derive(Clone, Debug)]
pub struct Blob {
    pub digest: Digest,
    pub path: Utf8PathBuf,
}

impl Blob {
    pub fn read(&self) -> Result<Vec<u8>> {
        files::read(&self.path)
    }
}

/// Reads from every store. Writes to the shared one, or where that fails to the library's own.
pub struct Cache {
    /// The shared store if there is one, then the own, then those of other libraries.
    stores: Vec<Store>,
    shared_limit: Option<u64>,
    /// Whether records are read and written. Blobs are always stored: jobs pass files through them.
    remembers: bool,
    bytes_written: [AtomicU64; 2],
    written_once: Mutex<HashSet<Digest>>,
    started: SystemTime,
}

impl Cache {
    /// `shared` comes with its size limit; `neighbours` are only read.
    pub fn new(own: Store, shared: Option<(Store, u64)>, neighbours: Vec<Store>) -> Self {
        let (shared, shared_limit) = shared.unzip();
        shared.iter().for_each(Store::hold);
        Self {
            stores: shared.into_iter().chain([own]).chain(neighbours).collect(),
            shared_limit,
            remembers: true,
            bytes_written: Default::default(),
            written_once: Mutex::default(),
            started: SystemTime::now(),
        }
    }

    /// A cache that never hits.
    pub fn forgetful(own: Store) -> Self {
        Self {
            remembers: false,
            ..Self::new(own, None, Vec::new())
        }
    }

    pub fn remembers(&self) -> bool {
        self.remembers
    }

    pub fn is_shared(&self) -> bool {
        self.shared_limit.is_some()
    }

    /// Each store's record for `key`.
    pub fn records<'a>(&'a self, key: &'a Digest) -> impl Iterator<Item = String> + 'a {
        let stores = if self.remembers {
            &self.stores[..]
        } else {
            &[]
        };
        stores.iter().filter_map(|store| store.read_record(key))
    }

    /// A record that cannot be written only costs a later miss.
    pub fn put_record(&self, key: &Digest, body: &str) {
        if self.remembers {
            let size = key.as_str().len() + body.len();
            let _ = self.write(size as u64, |store| store.write_record(key, body));
        }
    }

    pub fn blob(&self, digest: &Digest) -> Option<Blob> {
        let store = self.stores.iter().find(|store| store.has_blob(digest))?;
        Some(blob_in(store, digest.clone()))
    }

    pub fn text(&self, digest: &Digest) -> Option<String> {
        let bytes = self
            .stores
            .iter()
            .find_map(|store| store.read_blob(digest))?;
        String::from_utf8(bytes).ok()
    }

    pub fn put_bytes(&self, bytes: &[u8]) -> Result<Blob> {
        let digest = Digest::of(bytes);
        let store = self.write(bytes.len() as u64, |store| store.write_blob(&digest, bytes))?;
        Ok(blob_in(store, digest))
    }

    /// For bytes that every build has anew.
    pub fn put_bytes_once(&self, bytes: &[u8]) -> Result<Blob> {
        self.blob(&Digest::of(bytes))
            .map_or_else(|| self.put_bytes(bytes), Ok)
    }

    /// For a text that many jobs share.
    pub fn put_text_once(&self, digest: &Digest, text: &str) -> Result<()> {
        let mut written = lock(&self.written_once);
        if !written.contains(digest) {
            written.insert(self.put_bytes(text.as_bytes())?.digest);
        }
        Ok(())
    }

    /// Takes the file away.
    pub fn put_file(&self, file: &Utf8Path) -> Result<Blob> {
        let digest = Digest::of_file(file).cannot("read the tool's output", file)?;
        let size = file.metadata().cannot("read", file)?.len();
        let store = self.write(size, |store| store.adopt_blob(&digest, file))?;
        Ok(blob_in(store, digest))
    }

    fn write(&self, size: u64, write: impl Fn(&Store) -> Result<()>) -> Result<&Store> {
        let own = self.own_index();
        let index = if own > 0 && write(&self.stores[0]).is_ok() {
            0
        } else {
            write(&self.stores[own])?;
            own
        };
        self.bytes_written[index].fetch_add(size, Ordering::Relaxed);
        Ok(&self.stores[index])
    }

    fn own_index(&self) -> usize {
        usize::from(self.is_shared())
    }

    /// Brings the stores back within their bounds. No [`Blob`] may be used afterwards.
    ///
    /// A failed build has not used all that the next one needs, so it does not age the own store.
    pub fn tidy(&self, succeeded: bool) {
        let written = |index: usize| self.bytes_written[index].load(Ordering::Relaxed);
        if succeeded && written(self.own_index()) > 0 {
            self.stores[self.own_index()].forget_old_builds(self.started);
        }
        if let Some(limit) = self.shared_limit {
            self.stores[0].keep_under(limit, written(0));
        }
    }
}

fn blob_in(store: &Store, digest: Digest) -> Blob {
    Blob {
        path: store.blob_path(&digest),
        digest,
    }
}
