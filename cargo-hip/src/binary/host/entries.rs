//! The new offload driver's tables of kernels, which its constructors register in a loop.

use std::collections::{BTreeMap, BTreeSet};

use super::image::{Image, Place};

/// How the names of such sections start. A partial link adds a hash, as hip-build does.
const SECTION_PREFIXES: [&[u8]; 3] = [
    b"hip_offloading_entries",
    b"llvm_offload_entries",
    b"hip_entries_",
];

/// The offload kind of HIP, which changed in LLVM 21.
const HIP_KINDS: [u16; 2] = [3, 4];

/// Where the fields of an entry are.
struct Layout {
    size: u64,
    name: u64,
    variable_size: u64,
}

const BEFORE_LLVM_20: Layout = Layout {
    size: 32,
    name: 8,
    variable_size: 16,
};

const FROM_LLVM_20: Layout = Layout {
    size: 56,
    name: 24,
    variable_size: 32,
};

/// One section of entries.
#[derive(Debug)]
pub struct Table<'a> {
    /// The section's name.
    pub name: &'a [u8],
    start: u64,
    size: u64,
}

/// The tables of one file, by the address of their end.
#[derive(Debug)]
pub struct Tables<'a>(BTreeMap<u64, Table<'a>>);

impl<'a> Tables<'a> {
    /// Finds them by their names.
    pub fn of(image: &Image<'a>) -> Self {
        let tables = image.sections().filter_map(|(start, section)| {
            let (name, size) = (section.name, section.bytes.len() as u64);
            let end = start.checked_add(size)?;
            (is_table(name) && size > 0).then_some((end, Table { name, start, size }))
        });
        Self(tables.collect())
    }

    /// All of them.
    pub fn iter(&self) -> impl Iterator<Item = &Table<'a>> {
        self.0.values()
    }

    /// The names of the tables that a constructor with these mentions loops over.
    pub fn looped_over(&self, mentions: &BTreeSet<Place<'a>>) -> Vec<&'a [u8]> {
        // One table's end is the next one's start, so both ends have to be mentioned.
        let looped = mentions.iter().filter_map(|&end| match end {
            Place::Import(symbol) => symbol
                .strip_prefix(b"__stop_")
                .filter(|name| is_table(name)),
            Place::Address(address) => {
                let table = self.0.get(&address)?;
                let mut inside = mentions.range(Place::Address(table.start)..end);
                inside.next().map(|_| table.name)
            }
        });
        looped.collect()
    }
}

impl Table<'_> {
    /// Where the names of its kernels are.
    pub fn kernels<'a>(&self, image: &Image<'a>) -> Vec<Option<Place<'a>>> {
        // The newer entry starts with a reserved zero and a version, the older with two pointers.
        let word = |entry: u64, offset| image.number_at(entry.wrapping_add(offset)).unwrap_or(0);
        let is_newer = word(self.start, 0) == 0 && word(self.start, 8) as u16 == 1;
        let layout = if is_newer {
            FROM_LLVM_20
        } else {
            BEFORE_LLVM_20
        };
        (0..self.size / layout.size)
            .map(|index| self.start + index * layout.size)
            .filter(|&entry| !is_newer || HIP_KINDS.contains(&((word(entry, 8) >> 16) as u16)))
            .filter(|&entry| word(entry, layout.variable_size) == 0)
            .map(|entry| image.pointer_at(entry + layout.name))
            .collect()
    }
}

fn is_table(section: &[u8]) -> bool {
    SECTION_PREFIXES
        .iter()
        .any(|name| section.starts_with(name))
}
