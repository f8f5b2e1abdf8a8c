//! The table of kernels and variables that the new offload driver emits in place of registration code.

use hip_toolchain::{Error, ErrorKind, Result};

/// The layouts of an entry, which `registration.c` spells out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    /// Up to LLVM 19.
    Unversioned,
    Version1,
}

impl Layout {
    pub const ALL: [Self; 2] = [Self::Unversioned, Self::Version1];

    /// The value of `LAYOUT` in `registration.c`.
    pub fn number(self) -> u8 {
        self as u8
    }

    /// The section in which clang puts the table.
    pub fn section(self) -> &'static str {
        match self {
            Self::Unversioned => "hip_offloading_entries",
            Self::Version1 => "llvm_offload_entries",
        }
    }

    /// Fails for a table that `registration.c` would register wrongly.
    pub fn check(self, entries: &[u8]) -> Result<()> {
        const MANAGED: u8 = 1;
        let is_managed = |entry: &[u8]| entry.get(24).is_some_and(|flags| flags & 7 == MANAGED);
        let is_version_1 = |entry: &[u8]| entry.len() == 56 && entry[8..10] == [1, 0];
        let problem = match self {
            Self::Unversioned if entries.chunks(32).any(is_managed) => {
                "this clang's new offload driver cannot register `__managed__` variables"
            }
            Self::Version1 if !entries.chunks(56).all(is_version_1) => {
                "its table of kernels has a layout that this hip-build does not know"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Unsupported, problem)
            .help("update hip-build and the compiler, or use `--no-offload-new-driver`"))
    }
}
