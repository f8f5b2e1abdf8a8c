//! One cache folder's content: blobs named by their own hash, and records named by a job's key.
//!
//! Files are written atomically and verified when read, so a damaged one is only a cache miss.

use std::fs::{self, File};
use std::io::Read;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::cache::folder::{BLOBS, Folder, RECORDS};
use hip_toolchain::support::files;
use hip_toolchain::{IoContext, Result};

use crate::digest::Digest;

/// Reads and writes the entries of a folder.
pub struct Store {
    pub folder: Folder,
}

impl Store {
    /// Opens the store inside `parent`. Nothing is created until something is written.
    pub fn inside(parent: &Utf8Path) -> Self {
        Self {
            folder: Folder::inside(parent),
        }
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
        self.folder.entry(kind, name.as_str())
    }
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
    fn pruning_sees_what_a_store_writes() {
        let (_folder, store) = store();
        let key = Digest::of(b"key");
        store.write_record(&key, "body").unwrap();
        store.write_blob(&key, b"key").unwrap();
        assert_eq!(store.folder.shrink_to(0).files, 2);
        assert!(!store.has_blob(&key) && store.read_record(&key).is_none());
    }
}
