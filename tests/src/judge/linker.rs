//! Host linkers, and which of them made a file.

use std::fs;
use std::path::Path;

use object::{Object, ObjectSection};

/// A host linker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linker {
    /// Rust's own lld.
    RustLld,
    /// GNU ld.
    Gnu,
    /// mold.
    Mold,
}

impl Linker {
    /// All three.
    pub const ALL: [Self; 3] = [Self::RustLld, Self::Gnu, Self::Mold];

    /// The rustc flags that choose it.
    pub fn rustc_flags(self) -> &'static [&'static str] {
        match self {
            Self::RustLld => &["-Clink-arg=-fuse-ld=lld"],
            Self::Gnu => &["-Clink-arg=-fuse-ld=bfd"],
            Self::Mold => &["-Clink-arg=-fuse-ld=mold"],
        }
    }

    /// The one that made `file`. Only GNU ld leaves no signature.
    pub fn of(file: &Path) -> Self {
        let bytes = fs::read(file).unwrap();
        let elf = object::File::parse(&*bytes).unwrap();
        let comment = elf
            .section_by_name(".comment")
            .map(|section| section.data().unwrap());
        match String::from_utf8_lossy(comment.unwrap_or_default()) {
            text if text.contains("mold ") => Self::Mold,
            text if text.contains("Linker: ") => Self::RustLld,
            _ => Self::Gnu,
        }
    }
}
