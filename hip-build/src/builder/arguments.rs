//! Stores the generic arguments of the builder's methods.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub fn owned(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().to_owned()
}

pub fn text(flag: impl AsRef<OsStr>) -> String {
    flag.as_ref().to_string_lossy().into_owned()
}

pub fn extend<W: AsRef<str>>(list: &mut Option<Vec<String>>, words: impl IntoIterator<Item = W>) {
    let words = words.into_iter().map(|word| word.as_ref().to_owned());
    list.get_or_insert_default().extend(words);
}
