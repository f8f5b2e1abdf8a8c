//! Reads what a symbol table does not show alone: extents, and the strings that they point at.

use std::ops::Range;

use hip_toolchain::Result;
use hip_toolchain::format::elf::{self, File, Relocation, Symbols};

/// A section's place in its file's table.
pub type SectionIndex = u32;

/// A relocatable object or a shared one.
pub struct Reader<'a> {
    file: File<'a>,
    symbols: Symbols<'a>,
}

/// A range of bytes in one section.
pub struct Extent {
    pub section: SectionIndex,
    pub range: Range<u64>,
}

impl<'a> Reader<'a> {
    /// Reads an object with all its symbols, local ones too.
    pub fn object(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes, elf::SHT_SYMTAB)
    }

    /// Reads a shared object with the symbols that a loader sees.
    pub fn shared_object(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes, elf::SHT_DYNSYM)
    }

    fn parse(bytes: &'a [u8], table: u32) -> Result<Self> {
        let file = File::parse(bytes)?;
        let symbols = file.symbols(table)?;
        Ok(Self { file, symbols })
    }

    /// The name and extent of each definition of one type, such as `STT_FUNC`.
    pub fn definitions(&self, kind: u8) -> Vec<(&'a str, Extent)> {
        let mut found = Vec::new();
        for (index, symbol) in self.symbols.entries.iter().enumerate() {
            if symbol.st_type() != kind {
                continue;
            }
            let name = self.symbols.name(index).map(std::str::from_utf8);
            if let (Some(Ok(name)), Some(section)) = (name, self.symbols.section_of(index)) {
                let range = symbol.st_value..symbol.st_value.saturating_add(symbol.st_size);
                found.push((name, Extent { section, range }));
            }
        }
        found
    }

    pub fn is_read_only(&self, section: SectionIndex) -> bool {
        matches!(self.file.section(section), Ok(it) if it.sh_flags & elf::SHF_WRITE == 0)
    }

    /// Each section of this name, with its content.
    pub fn sections_named(&self, name: &str) -> Vec<(SectionIndex, &'a [u8])> {
        let mut found = Vec::new();
        for (index, section) in self.file.sections.iter().enumerate() {
            if self.file.name(section).ok() == Some(name.as_bytes()) {
                let data = self.file.data(section).unwrap_or_default();
                found.push((index as SectionIndex, data));
            }
        }
        found
    }

    /// The first section of this name, with the offsets into other sections that DWARF needs filled in.
    #[cfg(feature = "bindings")]
    pub fn relocated(&self, name: &str) -> Result<Vec<u8>> {
        let Some(&(index, data)) = self.sections_named(name).first() else {
            return Ok(Vec::new());
        };
        let offset_type = match self.file.header.e_machine {
            elf::EM_X86_64 => elf::R_X86_64_32,
            elf::EM_AARCH64 => elf::R_AARCH64_ABS32,
            _ => return Ok(data.to_vec()),
        };
        let mut data = data.to_vec();
        for entry in &self.relocations_in(index)? {
            if entry.r_type != offset_type {
                continue;
            }
            let symbol = (self.symbols.entries.get(entry.r_sym as usize))
                .ok_or_else(|| elf::damaged("a relocation's symbol is missing"))?;
            let value = symbol.st_value.wrapping_add_signed(entry.r_addend);
            let place = data.get_mut(entry.r_offset as usize..);
            if let Some(place) = place.and_then(<[u8]>::first_chunk_mut) {
                *place = (value as u32).to_le_bytes();
            }
        }
        Ok(data)
    }

    /// The string literals that relocations in `extent` point at, with each relocation's offset.
    pub fn strings_in(&self, extent: &Extent) -> Result<Vec<(u64, &'a str)>> {
        let mut found = Vec::new();
        for relocation in &self.relocations_in(extent.section)? {
            if extent.range.contains(&relocation.r_offset) {
                if let Some(text) = self.string_at(relocation) {
                    found.push((relocation.r_offset, text));
                }
            }
        }
        Ok(found)
    }

    /// The section and offset of each relocation that names a symbol, in what a program loads.
    pub fn references_to(&self, name: &str) -> Result<Vec<(SectionIndex, u64)>> {
        let wanted = self.symbols.find(name);
        let mut found = Vec::new();
        for section in &self.file.sections {
            let target = self.file.section(section.sh_info);
            if matches!(target, Ok(it) if it.sh_flags & elf::SHF_ALLOC != 0) {
                for relocation in &self.file.relocations(section)? {
                    if Some(relocation.r_sym as usize) == wanted {
                        found.push((section.sh_info, relocation.r_offset));
                    }
                }
            }
        }
        Ok(found)
    }

    /// The relocations that apply to a section.
    fn relocations_in(&self, target: SectionIndex) -> Result<Vec<Relocation>> {
        let mut found = Vec::new();
        for section in &self.file.sections {
            if section.sh_info == target {
                found.append(&mut self.file.relocations(section)?);
            }
        }
        Ok(found)
    }

    fn string_at(&self, relocation: &Relocation) -> Option<&'a str> {
        let index = relocation.r_sym as usize;
        let symbol = self.symbols.entries.get(index)?;
        let section = self.file.section(self.symbols.section_of(index)?).ok()?;
        // Linkers merge such sections, so an assembler names the string's own symbol wherever the
        // addend is anything but the string's offset.
        let start = match symbol.st_type() {
            elf::STT_SECTION => relocation.r_addend as u64,
            _ => symbol.st_value,
        };
        (section.sh_flags & elf::SHF_STRINGS != 0).then_some(())?;
        std::str::from_utf8(elf::string_at(self.file.data(section).ok()?, start)?).ok()
    }
}
