//! Finds the new offload driver's entry tables, which its constructors register in a loop.

use std::collections::{BTreeMap, BTreeSet};

use hip_toolchain::format::offload_entries::{Layout, is_table_section};

use super::image::{Image, Location};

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
    /// Finds the tables by their section names.
    pub fn of(image: &Image<'a>) -> Self {
        let tables = image.sections().filter_map(|(start, section)| {
            let (name, bytes) = (section.name, section.bytes);
            let end = start.checked_add(bytes.len() as u64)?;
            (is_table_section(name) && !bytes.is_empty())
                .then_some((end, Table { name, start, bytes }))
        });
        Self(tables.collect())
    }

    /// Returns all the tables.
    pub fn iter(&self) -> impl Iterator<Item = &Table<'a>> {
        self.0.values()
    }

    /// Returns the names of the tables that a constructor loops over, given the addresses that its
    /// code refers to.
    pub fn looped_over(&self, references: &BTreeSet<Location<'a>>) -> Vec<&'a [u8]> {
        // One table's end is the next one's start, so the code has to refer to both of a table's
        // ends.
        let looped = references.iter().filter_map(|&end| match end {
            Location::Import(symbol) => symbol
                .strip_prefix(b"__stop_")
                .filter(|name| is_table_section(name)),
            Location::Address(address) => {
                let table = self.0.get(&address)?;
                let mut inside = references.range(Location::Address(table.start)..end);
                inside.next().map(|_| table.name)
            }
        });
        looped.collect()
    }
}

impl Table<'_> {
    /// Returns the address of each kernel's name.
    pub fn kernels<'a>(&self, image: &Image<'a>) -> Vec<Option<Location<'a>>> {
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
