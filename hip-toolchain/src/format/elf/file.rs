//! Finds the sections and symbols of a file. Every offset and index is checked.

use std::ffi::CStr;

use super::constants::{
    ELFCLASS64, ELFDATA2LSB, ELFMAG, EV_CURRENT, SHN_LORESERVE, SHN_UNDEF, SHN_XINDEX, SHT_NOBITS,
    SHT_RELA, SHT_SYMTAB_SHNDX,
};
use super::records::{Header, Relocation, Section, Symbol, Word};
use crate::error::{Error, ErrorKind, Result};
use crate::format::fields;

/// Returns the error for a file that may be intact, but is of another kind.
pub fn unusable(cause: &str) -> Error {
    Error::new(
        ErrorKind::Format,
        format!("not a usable 64-bit ELF file: {cause}"),
    )
}

/// Returns the error for a file that breaks ELF's rules.
pub fn damaged(cause: &str) -> Error {
    fields::damaged(unusable(cause).message())
}

/// Returns the string that starts at `offset` in a string table, without its NUL.
pub fn string_at(table: &[u8], offset: u64) -> Option<&[u8]> {
    let rest = table.get(usize::try_from(offset).ok()?..)?;
    Some(CStr::from_bytes_until_nul(rest).ok()?.to_bytes())
}

/// Reads the file header and the section headers. `read` returns the bytes of an offset and a size,
/// so that a large file need not be in memory.
pub fn read_headers(read: &dyn Fn(u64, u64) -> Option<Vec<u8>>) -> Result<(Header, Vec<Section>)> {
    let start = read(0, Header::SIZE as u64).unwrap_or_default();
    let header = match Header::read_table(&start)[..] {
        [header] if header.ei_mag == ELFMAG => header,
        _ => return Err(unusable("it has no ELF header")),
    };
    if (header.ei_class, header.ei_data, header.ei_version) != (ELFCLASS64, ELFDATA2LSB, EV_CURRENT)
    {
        return Err(unusable("it is 32-bit, big-endian or of another version"));
    }
    if header.e_shoff == 0 {
        return Ok((header, Vec::new()));
    }
    if usize::from(header.e_shentsize) != Section::SIZE {
        return Err(damaged("its section headers are of another size"));
    }
    let table = |count: u64| match read(header.e_shoff, count.saturating_mul(Section::SIZE as u64))
    {
        Some(bytes) => Ok(Section::read_table(&bytes)),
        None => Err(damaged("its section headers run past the end")),
    };
    // A count of `SHN_LORESERVE` or more is stored in the first section's header.
    let count = match header.e_shnum {
        0 => table(1)?[0].sh_size,
        count => count.into(),
    };
    Ok((header, table(count)?))
}

/// A file in memory.
pub struct File<'a> {
    /// All of the file.
    pub bytes: &'a [u8],
    /// Its header.
    pub header: Header,
    /// Its section headers.
    pub sections: Vec<Section>,
}

impl<'a> File<'a> {
    /// Reads the headers.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header, sections) = read_headers(&|at, size| Some(part(bytes, at, size)?.to_vec()))?;
        Ok(Self {
            bytes,
            header,
            sections,
        })
    }

    /// Returns the section that another record names by its index.
    pub fn section(&self, index: u32) -> Result<&Section> {
        (self.sections.get(index as usize)).ok_or_else(|| damaged("a section is missing"))
    }

    /// Returns the index of the first section of a type, such as `SHT_SYMTAB`.
    pub fn section_of_type(&self, sh_type: u32) -> Option<usize> {
        self.sections.iter().position(|it| it.sh_type == sh_type)
    }

    /// Returns a section's content.
    pub fn data(&self, section: &Section) -> Result<&'a [u8]> {
        if section.sh_type == SHT_NOBITS || section.sh_size == 0 {
            return Ok(&[]);
        }
        part(self.bytes, section.sh_offset, section.sh_size)
            .ok_or_else(|| damaged("a section runs past the end"))
    }

    /// Returns the index of the section that holds the sections' names.
    pub fn names_index(&self) -> Result<u32> {
        match self.header.e_shstrndx {
            SHN_UNDEF => Err(damaged("its sections have no names")),
            SHN_XINDEX => Ok(self.section(0)?.sh_link),
            index => Ok(index.into()),
        }
    }

    /// Returns a section's name.
    pub fn name(&self, section: &Section) -> Result<&'a [u8]> {
        let names = self.data(self.section(self.names_index()?)?)?;
        string_at(names, section.sh_name.into()).ok_or_else(|| damaged("a section has no name"))
    }

    /// Returns the symbols of `SHT_SYMTAB` or `SHT_DYNSYM`. A file without that table has none.
    pub fn symbols(&self, sh_type: u32) -> Result<Symbols<'a>> {
        let mut symbols = Symbols::default();
        let Some(index) = self.section_of_type(sh_type) else {
            return Ok(symbols);
        };
        let table = &self.sections[index];
        symbols.entries = Symbol::read_table(self.table(table, Symbol::SIZE)?);
        symbols.names = self.data(self.section(table.sh_link)?)?;
        for section in &self.sections {
            if section.sh_type == SHT_SYMTAB_SHNDX && section.sh_link as usize == index {
                symbols.extended_indices = self.words(section)?;
            }
        }
        Ok(symbols)
    }

    /// Returns a section's relocations. Only one of type `SHT_RELA` has any.
    pub fn relocations(&self, section: &Section) -> Result<Vec<Relocation>> {
        match section.sh_type {
            SHT_RELA => Ok(Relocation::read_table(
                self.table(section, Relocation::SIZE)?,
            )),
            _ => Ok(Vec::new()),
        }
    }

    /// Returns the entries of a section such as `SHT_GROUP`.
    pub fn words(&self, section: &Section) -> Result<Vec<Word>> {
        Ok(Word::read_table(self.table(section, Word::SIZE)?))
    }

    fn table(&self, section: &Section, entry_size: usize) -> Result<&'a [u8]> {
        let data = self.data(section)?;
        match data.len() % entry_size {
            0 => Ok(data),
            _ => Err(damaged("a table ends within an entry")),
        }
    }
}

/// Returns `size` bytes from `offset`, if all are there.
pub fn part(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    let rest = bytes.get(usize::try_from(offset).ok()?..)?;
    rest.get(..usize::try_from(size).ok()?)
}

/// A symbol table.
#[derive(Default)]
pub struct Symbols<'a> {
    /// The symbols, at the indices by which relocations name them.
    pub entries: Vec<Symbol>,
    /// Their string table.
    pub names: &'a [u8],
    /// For each symbol, its section's index if that does not fit `st_shndx`. Most files have none.
    pub extended_indices: Vec<Word>,
}

impl<'a> Symbols<'a> {
    /// Returns a symbol's name, unless the symbol or its name is missing.
    pub fn name(&self, index: usize) -> Option<&'a [u8]> {
        string_at(self.names, self.entries.get(index)?.st_name.into())
    }

    /// Returns the index of the first symbol of this name.
    pub fn find(&self, name: &str) -> Option<usize> {
        (0..self.entries.len()).find(|&index| self.name(index) == Some(name.as_bytes()))
    }

    /// Returns the index of the section that a symbol lies in. A reference lies in none, nor does an
    /// absolute or common symbol.
    pub fn section_of(&self, index: usize) -> Option<u32> {
        let section = match self.entries.get(index)?.st_shndx {
            SHN_XINDEX => self.extended_indices.get(index)?.value,
            SHN_LORESERVE.. => return None,
            section => section.into(),
        };
        (section != u32::from(SHN_UNDEF)).then_some(section)
    }
}
