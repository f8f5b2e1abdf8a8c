//! The new offload driver's tables of kernels, which its constructors register in a loop.

use std::collections::{BTreeMap, BTreeSet};

use hip_toolchain::format::offload_entries::{Layout, is_table_section};

use super::image::{Image, Place};

/// One section of entries.
#[derive(Debug)]
pub struct Table<'a> {
    /// The section's name.
    pub name: &'a [u8],
    start: u64,
    bytes: &'a [u8],
}

/// The tables of one file, by the address of their end.
#[derive(Debug)]
pub struct Tables<'a>(BTreeMap<u64, Table<'a>>);

impl<'a> Tables<'a> {
    /// Finds them by their names.
    pub fn of(image: &Image<'a>) -> Self {
        let tables = image.sections().filter_map(|(start, section)| {
            let (name, bytes) = (section.name, section.bytes);
            let end = start.checked_add(bytes.len() as u64)?;
            (is_table_section(name) && !bytes.is_empty())
                .then_some((end, Table { name, start, bytes }))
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
                .filter(|name| is_table_section(name)),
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
        // A table of an unknown layout has no kernels that could be checked.
        let entries = Layout::of(self.bytes).map(|layout| layout.entries(self.bytes));
        let kernels = entries
            .into_iter()
            .flatten()
            .filter(|entry| entry.is_kernel);
        kernels
            .map(|entry| image.pointer_at(self.start + entry.name_offset as u64))
            .collect()
    }
}
