//! Reads what a symbol table does not show alone: extents, and the strings that they point at.

use std::ffi::CStr;
use std::ops::Range;

use hip_toolchain::Result;
use object::elf::{self, Rela64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian, SectionIndex, SymbolIndex};

use super::common::{Header, LE, damaged};

/// A relocatable object or a shared one.
pub struct Reader<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
}

/// A range of bytes in one section.
pub struct Extent {
    pub section: SectionIndex,
    pub range: Range<u64>,
}

impl<'a> Reader<'a> {
    /// Reads an object with all its symbols, local ones too.
    pub fn object(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes, elf::SHT_SYMTAB).map_err(damaged)
    }

    /// Reads a shared object with the symbols that a loader sees.
    pub fn shared_object(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes, elf::SHT_DYNSYM).map_err(damaged)
    }

    fn parse(bytes: &'a [u8], table: u32) -> object::Result<Self> {
        let sections = Header::parse(bytes)?.sections(LE, bytes)?;
        let symbols = sections.symbols(LE, bytes, table)?;
        Ok(Self {
            bytes,
            sections,
            symbols,
        })
    }

    /// The name and extent of each definition of one type, such as `STT_FUNC`.
    pub fn definitions(&self, kind: u8) -> Vec<(&'a str, Extent)> {
        let mut found = Vec::new();
        for (index, symbol) in self.symbols.enumerate() {
            if symbol.st_type() != kind {
                continue;
            }
            let name = self
                .symbols
                .symbol_name(LE, symbol)
                .map(std::str::from_utf8);
            let section = self.symbols.symbol_section(LE, symbol, index);
            if let (Ok(Ok(name)), Ok(Some(section))) = (name, section) {
                let start = symbol.st_value(LE);
                let range = start..start.saturating_add(symbol.st_size(LE));
                found.push((name, Extent { section, range }));
            }
        }
        found
    }

    pub fn is_read_only(&self, section: SectionIndex) -> bool {
        let section = self.sections.section(section);
        section.is_ok_and(|section| section.sh_flags(LE) & u64::from(elf::SHF_WRITE) == 0)
    }

    /// Each section of this name, with its content.
    pub fn sections_named(&self, name: &str) -> Vec<(SectionIndex, &'a [u8])> {
        let mut found = Vec::new();
        for (index, section) in self.sections.enumerate() {
            if self.sections.section_name(LE, section) == Ok(name.as_bytes()) {
                found.push((index, section.data(LE, self.bytes).unwrap_or_default()));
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
        let offset_type = match Header::parse(self.bytes).map_err(damaged)?.e_machine(LE) {
            elf::EM_X86_64 => elf::R_X86_64_32,
            elf::EM_AARCH64 => elf::R_AARCH64_ABS32,
            _ => return Ok(data.to_vec()),
        };
        let mut data = data.to_vec();
        for section in self.sections.iter() {
            if section.sh_type(LE) != elf::SHT_RELA || section.sh_info(LE) as usize != index.0 {
                continue;
            }
            let table: &[Rela64<LittleEndian>] =
                section.data_as_array(LE, self.bytes).map_err(damaged)?;
            for entry in table
                .iter()
                .filter(|it| it.r_type(LE, false) == offset_type)
            {
                let symbol = self
                    .symbols
                    .symbol(SymbolIndex(entry.r_sym(LE, false) as usize));
                let value = symbol.map_err(damaged)?.st_value(LE) as i64 + entry.r_addend.get(LE);
                let place = data.get_mut(entry.r_offset.get(LE) as usize..);
                if let Some(place) = place.and_then(<[u8]>::first_chunk_mut) {
                    *place = (value as u32).to_le_bytes();
                }
            }
        }
        Ok(data)
    }

    /// The string literals that relocations in `extent` point at, with each relocation's offset.
    pub fn strings_in(&self, extent: &Extent) -> Result<Vec<(u64, &'a str)>> {
        let mut found = Vec::new();
        for section in self.sections.iter() {
            if section.sh_type(LE) != elf::SHT_RELA
                || section.sh_info(LE) as usize != extent.section.0
            {
                continue;
            }
            let table: &[Rela64<LittleEndian>] =
                section.data_as_array(LE, self.bytes).map_err(damaged)?;
            for relocation in table {
                let offset = relocation.r_offset.get(LE);
                if extent.range.start <= offset && offset < extent.range.end {
                    if let Some(text) = self.string_at(relocation) {
                        found.push((offset, text));
                    }
                }
            }
        }
        Ok(found)
    }

    /// The section and offset of each relocation that names a symbol, in what a program loads.
    pub fn references_to(&self, name: &str) -> Result<Vec<(SectionIndex, u64)>> {
        let mut symbols = self.symbols.iter();
        let wanted = symbols.position(|it| self.symbols.symbol_name(LE, it) == Ok(name.as_bytes()));
        let mut found = Vec::new();
        for section in self.sections.iter() {
            let target = SectionIndex(section.sh_info(LE) as usize);
            let is_loaded = (self.sections.section(target))
                .is_ok_and(|it| it.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0);
            if section.sh_type(LE) == elf::SHT_RELA && is_loaded {
                let table: &[Rela64<LittleEndian>] =
                    section.data_as_array(LE, self.bytes).map_err(damaged)?;
                for relocation in table {
                    if Some(relocation.r_sym(LE, false) as usize) == wanted {
                        found.push((target, relocation.r_offset.get(LE)));
                    }
                }
            }
        }
        Ok(found)
    }

    fn string_at(&self, relocation: &Rela64<LittleEndian>) -> Option<&'a str> {
        let index = SymbolIndex(relocation.r_sym(LE, false) as usize);
        let symbol = self.symbols.symbol(index).ok()?;
        let section = self.symbols.symbol_section(LE, symbol, index).ok()??;
        let section = self.sections.section(section).ok()?;
        // Linkers merge such sections, so an assembler names the string's own symbol wherever the
        // addend is anything but the string's offset.
        let start = match symbol.st_type() {
            elf::STT_SECTION => relocation.r_addend.get(LE) as usize,
            _ => symbol.st_value(LE) as usize,
        };
        (section.sh_flags(LE) & u64::from(elf::SHF_STRINGS) != 0).then_some(())?;
        let strings = section.data(LE, self.bytes).ok()?.get(start..)?;
        CStr::from_bytes_until_nul(strings).ok()?.to_str().ok()
    }
}
