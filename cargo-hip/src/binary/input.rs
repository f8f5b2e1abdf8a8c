//! Opens an input file by mapping it, so that a large file takes no heap memory.

use std::fs::{self, File};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::{Error, ErrorKind, IoContext, Result};
use memmap2::Mmap;

use crate::binary::container::Binary;
use crate::binary::names;

/// A memory-mapped input file.
#[derive(Debug)]
pub struct Input {
    /// The path as it was given.
    pub path: Utf8PathBuf,
    map: Mmap,
}

impl Input {
    /// Maps the file for reading.
    pub fn open(path: &Utf8Path) -> Result<Self> {
        // Check before opening, since opening a named pipe would block until it has a writer.
        if !fs::metadata(path).cannot("read", path)?.is_file() {
            let error = Error::new(ErrorKind::Io, format!("`{path}` is not a regular file"));
            return Err(error.help("name a program, library, object, bundle or code object"));
        }
        let file = File::open(path).cannot("read", path)?;
        // SAFETY: this process never writes to the file. Like every tool that maps its input, it
        // relies on no other doing so meanwhile; compilers and linkers replace their outputs.
        let map = unsafe { Mmap::map(&file) }.cannot("read", path)?;
        Ok(Self {
            path: path.to_owned(),
            map,
        })
    }

    /// Calls `read` with the parsed file. An error in the file's format names the file.
    pub fn with_binary<'a, T>(&'a self, read: impl FnOnce(&Binary<'a>) -> Result<T>) -> Result<T> {
        let result = Binary::parse(&self.map).and_then(|binary| read(&binary));
        result.map_err(|error| match error.kind() {
            ErrorKind::Io => error,
            _ => error.within(self.name()),
        })
    }

    /// Returns the file's content.
    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Returns the path with control characters escaped, for printing.
    pub fn name(&self) -> String {
        names::escaped(self.path.as_str())
    }
}
