//! A view of a 64-bit ELF file whose tables have been checked against the limits.

use hip_toolchain::format::dynamic::{self, Dynamic};
use hip_toolchain::format::fields::damaged;
use hip_toolchain::{Error, Result};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Rela64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

use crate::binary::limits::{NameBudget, check_sharing};
use crate::binary::names::printable;

/// A parsed ELF file, of the host or of a GPU.
#[derive(Debug)]
pub struct Elf<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// Its sections, by index.
    pub sections: Vec<Section<'a>>,
    header: &'a FileHeader64<LE>,
    table: SectionTable<'a, FileHeader64<LE>>,
}

/// One section.
#[derive(Debug)]
pub struct Section<'a> {
    /// Its name.
    pub name: &'a [u8],
    /// Its `SHT_` type.
    pub kind: u32,
    /// Its contents, where the file holds any.
    pub bytes: &'a [u8],
    /// Its address, in a linked file.
    pub address: u64,
    /// Whether a loader maps it.
    pub is_loaded: bool,
    header: &'a SectionHeader64<LE>,
}

/// One symbol.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    /// Its name.
    pub name: &'a [u8],
    /// Its `STT_` type.
    pub kind: u8,
    /// Its `STB_` binding.
    pub binding: u8,
    /// `st_other`: the visibility, and machine-specific flags.
    pub other: u8,
    /// Whether another file has to define it.
    pub is_undefined: bool,
    /// The index of its section.
    pub section: Option<usize>,
    /// Its address, or in an object its offset in that section.
    pub value: u64,
    /// Its size.
    pub size: u64,
}

/// Returns whether `bytes` start with the header of a 64-bit little-endian ELF file, the only kind
/// that HIP uses.
pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF\x02\x01")
}

fn bad_elf(cause: object::Error) -> Error {
    damaged(format!("the ELF file is not sound: {cause}"))
}

impl<'a> Elf<'a> {
    /// Reads the header and the section table.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = FileHeader64::<LE>::parse(bytes).map_err(bad_elf)?;
        let table = header.sections(LE, bytes).map_err(bad_elf)?;
        let mut names = NameBudget::of_file(bytes.len());
        let mut sections = Vec::new();
        for header in table.iter() {
            let kind = header.sh_type(LE);
            // Some of NVIDIA's own section types have a size and no contents.
            let has_contents = (1..elf::SHT_LOPROC).contains(&kind) && header.sh_size(LE) > 0;
            sections.push(Section {
                name: names.spend(table.section_name(LE, header).map_err(bad_elf)?)?,
                kind,
                bytes: match has_contents {
                    true => header.data(LE, bytes).map_err(bad_elf)?,
                    false => &[],
                },
                address: header.sh_addr(LE),
                is_loaded: header.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0,
                header,
            });
        }
        check_sharing(sections.iter().map(|s| s.bytes), bytes, "sections")?;
        Ok(Self {
            bytes,
            sections,
            header,
            table,
        })
    }

    /// Returns `e_machine`.
    pub fn machine(&self) -> u16 {
        self.header.e_machine(LE)
    }

    /// Returns `e_flags`.
    pub fn flags(&self) -> u32 {
        self.header.e_flags(LE)
    }

    /// Returns `EI_ABIVERSION`.
    pub fn abi_version(&self) -> u8 {
        self.header.e_ident.abi_version
    }

    /// Returns whether this is an object file, as opposed to a linked one.
    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }

    /// Returns whether this is an executable, position-independent or not.
    pub fn is_program(&self) -> bool {
        self.header.e_type(LE) == elf::ET_EXEC || self.named(b".interp").next().is_some()
    }

    /// Returns the sections with this name.
    pub fn named(&self, name: &[u8]) -> impl Iterator<Item = &Section<'a>> {
        self.sections.iter().filter(move |s| s.name == name)
    }

    /// Returns the symbols of one table, by index. `preferred` lists `SHT_` table types, best
    /// first.
    pub fn symbols(&self, preferred: &[u32]) -> Result<Vec<Symbol<'a>>> {
        let is_there = |kind: &&u32| self.sections.iter().any(|s| s.kind == **kind);
        let Some(&kind) = preferred.iter().find(is_there) else {
            return Ok(Vec::new());
        };
        let table = self.table.symbols(LE, self.bytes, kind).map_err(bad_elf)?;
        let mut names = NameBudget::of_file(self.bytes.len());
        let mut symbols = Vec::with_capacity(table.len());
        for (index, symbol) in table.enumerate() {
            let section = table.symbol_section(LE, symbol, index).map_err(bad_elf)?;
            symbols.push(Symbol {
                name: names.spend(table.symbol_name(LE, symbol).map_err(bad_elf)?)?,
                kind: symbol.st_type(),
                binding: symbol.st_bind(),
                other: symbol.st_other(),
                is_undefined: symbol.is_undefined(LE),
                section: section.map(|index| index.0),
                value: symbol.st_value(LE),
                size: symbol.st_size(LE),
            });
        }
        Ok(symbols)
    }

    /// Returns the symbols that a linker or a loader would use.
    pub fn linking_symbols(&self) -> Result<Vec<Symbol<'a>>> {
        self.symbols(&[elf::SHT_DYNSYM, elf::SHT_SYMTAB])
    }

    /// Returns the full symbol table, or in a stripped file the dynamic one.
    pub fn all_symbols(&self) -> Result<Vec<Symbol<'a>>> {
        self.symbols(&[elf::SHT_SYMTAB, elf::SHT_DYNSYM])
    }

    /// Returns the contents of the notes with this owner and type.
    pub fn notes(&self, owner: &[u8], kind: u32) -> Result<Vec<&'a [u8]>> {
        let mut found = Vec::new();
        for section in &self.sections {
            let notes = section.header.notes(LE, self.bytes).map_err(bad_elf)?;
            for note in notes.into_iter().flatten() {
                let note = note.map_err(bad_elf)?;
                if note.name() == owner && note.n_type(LE) == kind {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    }

    /// Returns the file's shared library name and the libraries that it needs, all of them printable.
    pub fn dynamic(&self) -> Result<Dynamic> {
        let dynamic = dynamic::parse(self.bytes).ok_or_else(|| {
            damaged("the ELF file is not sound: its dynamic section cannot be read")
        })?;
        for name in dynamic.needed.iter().chain(&dynamic.soname) {
            printable(name.as_bytes())?;
        }
        Ok(dynamic)
    }

    /// Returns the relocations in `section`, and the index of the section that they apply to.
    pub fn relocations(&self, section: &Section<'a>) -> Result<(&'a [Rela64<LE>], usize)> {
        let table = section.header.rela(LE, self.bytes).map_err(bad_elf)?;
        let relocations = table.map_or(&[][..], |(relocations, _)| relocations);
        Ok((relocations, section.header.sh_info(LE) as usize))
    }
}
