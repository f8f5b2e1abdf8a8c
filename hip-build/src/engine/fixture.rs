//! A package folder with a cache, for tests that run several builds in it.

use std::sync::Arc;

use camino::Utf8Path;
use hip_toolchain::support::files;

use super::cache::Cache;
use super::inputs::Inputs;
use super::snapshot::Snapshot;
use super::store::Store;
use crate::roots::Roots;

pub struct Package(tempfile::TempDir);

impl Package {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn folder(&self) -> &Utf8Path {
        Utf8Path::from_path(self.0.path()).unwrap()
    }

    pub fn write(&self, path: &str, text: &str) {
        files::write(&self.folder().join(path), text.as_bytes()).unwrap();
    }

    pub fn store(&self) -> Store {
        Store::inside(self.folder())
    }

    /// What a new build starts with: the same cache, and no file looked at yet.
    pub fn inputs(&self) -> Arc<Inputs> {
        self.inputs_with(Cache::new(self.store(), None, Vec::new()))
    }

    pub fn inputs_with(&self, cache: Cache) -> Arc<Inputs> {
        let cache = Arc::new(cache);
        let snapshot = Arc::new(Snapshot::new(Arc::clone(&cache)));
        let roots = Roots::new(self.folder(), []);
        Arc::new(Inputs::new(roots, snapshot, cache, Arc::default()))
    }
}
