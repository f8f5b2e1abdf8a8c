//! Bounds on what a file can make us do. docs/inspecting.md states them for users.

use hip_toolchain::Result;
use hip_toolchain::format::fields::damaged;

/// How many times over a file's bytes may be used, as by entries or names that overlap.
const MOST_SHARING: u64 = 16;

/// How deep archives may lie in archives. An rlib with a bundled static library has two levels.
pub const MOST_ARCHIVE_DEPTH: usize = 4;

/// How deep MessagePack values may nest. Kernel metadata has five levels.
pub const MOST_METADATA_DEPTH: usize = 32;

/// The longest name of an archive member, which each of its bundles has a copy of.
pub const MOST_MEMBER_NAME_BYTES: usize = 4096;

/// The most bundles in one file. ROCm's libraries have hundreds.
pub const MOST_BUNDLES: usize = 100_000;

/// The most archs in one file. Fewer than a hundred exist.
const MOST_ARCHS: usize = 256;

/// The most that one compressed piece may expand to.
const MOST_EXPANDED_BYTES: u64 = 8 << 30;

/// What all the compressed pieces of a file may expand to: this much, and the ratio times its size.
const EXPANSION_FLOOR: u64 = 256 << 20;
const EXPANSION_RATIO: u64 = 1000;

/// Refuses so many archs that matching each against all the others would take too long.
pub fn check_archs(count: usize) -> Result<()> {
    if count > MOST_ARCHS {
        return Err(damaged(format!(
            "there are {count} archs, and the limit is {MOST_ARCHS}"
        )));
    }
    Ok(())
}

/// Refuses `parts` of `whole` that overlap so much that reading them all would take too long.
pub fn check_sharing<'a>(
    parts: impl Iterator<Item = &'a [u8]>,
    whole: &[u8],
    what: &str,
) -> Result<()> {
    let total: u64 = parts.map(|part| part.len() as u64).sum();
    if total > MOST_SHARING * whole.len() as u64 {
        return Err(damaged(format!(
            "its {what} overlap, and add up to more than the limit of {MOST_SHARING} times its size"
        )));
    }
    Ok(())
}

/// The bytes that the compressed pieces of one file may still expand to.
#[derive(Debug)]
pub struct Expansion {
    left: u64,
}

impl Expansion {
    /// The allowance of a file of this size.
    pub fn of_file(size: usize) -> Self {
        let by_ratio = EXPANSION_RATIO.saturating_mul(size as u64);
        Self {
            left: EXPANSION_FLOOR.saturating_add(by_ratio),
        }
    }

    /// Takes a piece's claimed size from the allowance, before any of it is allocated.
    pub fn claim(&mut self, size: u64) -> Result<()> {
        if size > self.left.min(MOST_EXPANDED_BYTES) {
            return Err(damaged(format!(
                "compressed code claims to expand to {size} bytes, which is over the limit of \
                 {} GiB for one bundle, or of {} MiB plus {EXPANSION_RATIO} times the file's size for all",
                MOST_EXPANDED_BYTES >> 30,
                EXPANSION_FLOOR >> 20,
            )));
        }
        self.left -= size;
        Ok(())
    }
}

/// The bytes that the names of one table may still add up to.
///
/// Names may overlap, so without it a small file could hold terabytes of them.
#[derive(Debug)]
pub struct NameBytes {
    left: u64,
}

impl NameBytes {
    /// The allowance of a table in a file of this size.
    pub fn of_file(size: usize) -> Self {
        Self {
            left: MOST_SHARING.saturating_mul(size as u64),
        }
    }

    /// Takes `name` from the allowance, and hands it back.
    pub fn claim<'a>(&mut self, name: &'a [u8]) -> Result<&'a [u8]> {
        let left = self.left.checked_sub(name.len() as u64);
        self.left = left.ok_or_else(|| {
            damaged(format!(
                "the names add up to more than the limit of {MOST_SHARING} times the file's size"
            ))
        })?;
        Ok(name)
    }
}
