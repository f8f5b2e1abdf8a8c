//! Content hashes.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hip_toolchain::cache::folder::is_entry_name;

/// The first 128 bits of a BLAKE3 hash, kept in hex because digests name files and symbols.
///
/// Prebuilt packs store digests, so the algorithm is part of pack format 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(String);

impl Digest {
    const HEX_DIGITS: usize = 32;

    /// Hashes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self::from_hash(&blake3::hash(bytes))
    }

    /// Hashes a list of strings, so that `["ab", "c"]` and `["a", "bc"]` differ.
    pub fn of_parts<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> Self {
        let mut joined = String::new();
        for part in parts {
            joined.push_str(part.as_ref());
            joined.push('\0');
        }
        Self::of(joined.as_bytes())
    }

    /// Hashes a file of any size in constant memory.
    pub fn of_file(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::of_open_file(&File::open(path)?)
    }

    /// Hashes an open file from its current position to its end.
    pub fn of_open_file(mut file: &File) -> io::Result<Self> {
        const BLOCK: u64 = 1 << 20;
        let mut hasher = blake3::Hasher::new();
        let mut block = vec![0; file.metadata()?.len().clamp(1, BLOCK) as usize];
        loop {
            match file.read(&mut block) {
                Ok(0) => return Ok(Self::from_hash(&hasher.finalize())),
                Ok(length) => drop(hasher.update(&block[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Parses the output of [`Digest::as_str`].
    pub fn parse(text: &str) -> Option<Self> {
        is_entry_name(text).then(|| Self(text.to_owned()))
    }

    /// Returns all 32 hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the first 16 hex digits, for names that only have to be unique within one program.
    pub fn short(&self) -> &str {
        &self.0[..Self::HEX_DIGITS / 2]
    }

    fn from_hash(hash: &blake3::Hash) -> Self {
        let mut half = [0; 16];
        half.copy_from_slice(&hash.as_bytes()[..16]);
        Self(format!("{:032x}", u128::from_be_bytes(half)))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn part_boundaries_count() {
        assert_ne!(Digest::of_parts(["ab", "c"]), Digest::of_parts(["a", "bc"]));
    }

    #[test]
    fn a_file_hashes_as_its_bytes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for size in [0, 5, (1 << 20) + 3] {
            std::fs::write(&file, vec![7; size]).unwrap();
            assert_eq!(Digest::of_file(&file).unwrap(), Digest::of(&vec![7; size]));
        }
    }

    #[test]
    fn only_hex_parses_so_a_digest_is_a_safe_file_name() {
        let digest = Digest::of(b"x");
        assert_eq!(Digest::parse(digest.as_str()), Some(digest));
        assert_eq!(Digest::parse("../../../../../../../../../../xy"), None);
    }
}
