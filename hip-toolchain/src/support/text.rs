//! Searching text that may not be UTF-8.

use super::os::find;

/// Returns the text before and after each occurrence of `word`.
pub fn around<'a>(source: &'a [u8], word: &'a str) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + find(&source[from..], word.as_bytes())?;
        from = start + word.len();
        Some((&source[..start], &source[from..]))
    })
}
