//! The tables of a 64-bit little-endian ELF file.
//!
//! hip-build reads, edits and writes the same few records. The `object` crate would add a tenth to
//! every user's first build for them, so it serves only as the judge in tests.

mod constants;
mod file;
mod records;
#[cfg(test)]
mod tests;

pub use constants::*;
pub use file::{File, Symbols, damaged, part, read_headers, string_at, unusable};
pub use records::{DynamicEntry, Header, Relocation, Section, Symbol, Word};
