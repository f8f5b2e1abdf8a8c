//! Limits on the time and memory that an untrusted file can cost.

use hip_toolchain::Result;
use hip_toolchain::format::fields::damaged;

/// How many times the file's size its overlapping entries or names may add up to.
const MAX_SHARING: u64 = 16;

/// How deeply archives may nest. An rlib with a bundled static library has two levels.
pub const MAX_ARCHIVE_DEPTH: usize = 4;

/// How deep MessagePack values may nest. Kernel metadata has five levels.
pub const MAX_METADATA_DEPTH: usize = 32;

/// The longest name of an archive member. Each of the member's bundles stores a copy of it.
pub const MAX_MEMBER_NAME_BYTES: usize = 4096;

/// The most bundles in one file. ROCm's libraries have hundreds.
pub const MAX_BUNDLES: usize = 100_000;

/// The most archs in one file. Fewer than a hundred exist.
const MAX_ARCHS: usize = 256;

/// The largest uncompressed size of one bundle or image.
const MAX_EXPANDED_BYTES: u64 = 8 << 30;

/// All the compressed data of a file may expand to this floor plus the ratio times the file's size.
const EXPANSION_FLOOR: u64 = 256 << 20;
const EXPANSION_RATIO: u64 = 1000;

/// Refuses so many archs that matching each against all the others would take too long.
pub fn check_archs(count: usize) -> Result<()> {
    if count > MAX_ARCHS {
        return Err(damaged(format!(
            "there are {count} archs, and the limit is {MAX_ARCHS}"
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
    if total > MAX_SHARING * whole.len() as u64 {
        return Err(damaged(format!(
            "its {what} overlap, and add up to more than the limit of {MAX_SHARING} times its size"
        )));
    }
    Ok(())
}

/// The bytes that the compressed pieces of one file may still expand to.
#[derive(Debug)]
pub struct ExpansionBudget {
    left: u64,
}

impl ExpansionBudget {
    /// Returns the budget of a file of this size.
    pub fn of_file(size: usize) -> Self {
        let by_ratio = EXPANSION_RATIO.saturating_mul(size as u64);
        Self {
            left: EXPANSION_FLOOR.saturating_add(by_ratio),
        }
    }

    /// Subtracts a stated uncompressed size from the budget. Call it before allocating that much.
    pub fn spend(&mut self, size: u64) -> Result<()> {
        if size > self.left.min(MAX_EXPANDED_BYTES) {
            return Err(damaged(format!(
                "compressed code claims to expand to {size} bytes, which is over the limit of \
                 {} GiB for one bundle, or of {} MiB plus {EXPANSION_RATIO} times the file's size for all",
                MAX_EXPANDED_BYTES >> 30,
                EXPANSION_FLOOR >> 20,
            )));
        }
        self.left -= size;
        Ok(())
    }
}

/// The bytes that the names of one table may still add up to.
///
/// Names in a string table may overlap, so without this limit a small file could hold terabytes of
/// them.
#[derive(Debug)]
pub struct NameBudget {
    left: u64,
}

impl NameBudget {
    /// Returns the budget of a table in a file of this size.
    pub fn of_file(size: usize) -> Self {
        Self {
            left: MAX_SHARING.saturating_mul(size as u64),
        }
    }

    /// Subtracts the length of `name` from the budget, and returns `name`.
    pub fn spend<'a>(&mut self, name: &'a [u8]) -> Result<&'a [u8]> {
        let left = self.left.checked_sub(name.len() as u64);
        self.left = left.ok_or_else(|| {
            damaged(format!(
                "the names add up to more than the limit of {MAX_SHARING} times the file's size"
            ))
        })?;
        Ok(name)
    }
}
