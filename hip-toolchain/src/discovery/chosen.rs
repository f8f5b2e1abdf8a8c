//! A part of the toolchain, with the reason why it was picked.

use camino::Utf8PathBuf;

/// A file or folder of the toolchain.
#[derive(Clone, Debug)]
pub struct Chosen {
    /// The absolute path.
    pub path: Utf8PathBuf,
    /// Why it was picked, such as "from `ROCM_PATH`".
    pub why: String,
}

impl Chosen {
    pub(super) fn new(path: impl Into<Utf8PathBuf>, why: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            why: why.into(),
        }
    }
}
