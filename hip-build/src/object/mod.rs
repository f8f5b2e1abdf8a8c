//! Reads, edits and writes host objects and archives, without starting `objcopy`, `ar` or an
//! assembler. Only this folder parses them, so another object format would enter here.

pub mod archive;
pub mod elf;
