//! A host file as a loader would see it: bytes at addresses, and pointers with their relocations.

use std::collections::BTreeMap;

use hip_toolchain::Result;
use object::LittleEndian as LE;

use crate::binary::elf::{Elf, Section, Symbol};

/// What a pointer points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place<'a> {
    /// Something in this file.
    Address(u64),
    /// A symbol that another file defines.
    Import(&'a [u8]),
}

impl Place<'_> {
    /// The place this many bytes on. An import stays itself.
    pub fn plus(self, bytes: u64) -> Self {
        match self {
            Self::Address(address) => Self::Address(address.wrapping_add(bytes)),
            Self::Import(_) => self,
        }
    }
}

/// A field that a linker or a loader fills in.
#[derive(Clone, Copy, Debug)]
pub struct Relocation<'a> {
    /// The machine's `R_` type.
    pub kind: u32,
    /// The symbol's place.
    pub symbol: Place<'a>,
    /// What is added to it.
    pub addend: u64,
}

/// The loaded sections of a program, a library or an object.
#[derive(Debug)]
pub struct Image<'a> {
    /// The file.
    pub elf: Elf<'a>,
    /// The relocations, by the address of their field.
    pub relocations: BTreeMap<u64, Relocation<'a>>,
    contents: BTreeMap<u64, &'a [u8]>,
}

impl<'a> Image<'a> {
    /// Indexes the file's sections.
    pub fn load(bytes: &'a [u8]) -> Result<Self> {
        let mut image = Self {
            elf: Elf::parse(bytes)?,
            relocations: BTreeMap::new(),
            contents: BTreeMap::new(),
        };
        let loaded = image.sections().filter(|(_, s)| !s.bytes.is_empty());
        image.contents = loaded.map(|(address, s)| (address, s.bytes)).collect();
        Ok(image)
    }

    /// Indexes the relocations too, without which pointers cannot be followed.
    pub fn relocate(&mut self) -> Result<()> {
        self.relocations = self.read_relocations()?;
        Ok(())
    }

    /// The loaded sections with their addresses.
    pub fn sections(&self) -> impl Iterator<Item = (u64, &Section<'a>)> {
        let sections = self.elf.sections.iter().enumerate();
        sections
            .filter(|(_, section)| section.is_loaded)
            .map(|(index, section)| (self.base_of(index).unwrap_or(section.address), section))
    }

    /// Where a symbol is.
    pub fn place_of(&self, symbol: &Symbol<'a>) -> Place<'a> {
        if symbol.is_undefined && !symbol.name.is_empty() {
            return Place::Import(symbol.name);
        }
        let base = symbol.section.and_then(|index| self.base_of(index));
        Place::Address(base.unwrap_or(0)).plus(symbol.value)
    }

    /// The bytes from `address` to the end of its section.
    pub fn bytes_at(&self, address: u64) -> Option<&'a [u8]> {
        let (start, bytes) = self.contents.range(..=address).next_back()?;
        bytes.get(usize::try_from(address - start).ok()?..)
    }

    /// The 64 bits at `address`, as the file has them.
    pub fn number_at(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes_at(address)?.first_chunk()?))
    }

    /// The pointer at `address`, once the file is loaded.
    pub fn pointer_at(&self, address: u64) -> Option<Place<'a>> {
        match self.relocations.get(&address) {
            Some(relocation) => Some(relocation.symbol.plus(relocation.addend)),
            None => self.number_at(address).map(Place::Address),
        }
    }

    /// The bytes from `place` to the next NUL, or to the end of their section.
    pub fn string_at(&self, place: Place<'a>) -> Option<&'a [u8]> {
        match place {
            Place::Address(address) => self.bytes_at(address)?.split(|&byte| byte == 0).next(),
            Place::Import(_) => None,
        }
    }

    /// An object's sections have no addresses yet, so each gets a range of its own.
    fn base_of(&self, section: usize) -> Option<u64> {
        self.elf.is_relocatable().then_some((section as u64) << 36)
    }

    fn read_relocations(&self) -> Result<BTreeMap<u64, Relocation<'a>>> {
        let symbols = self.elf.linking_symbols()?;
        let is_loaded = |index| {
            self.elf
                .sections
                .get(index)
                .is_some_and(|s: &Section| s.is_loaded)
        };
        let mut found = Vec::new();
        for section in &self.elf.sections {
            let (relocations, target) = self.elf.relocations(section)?;
            let base = match self.base_of(target) {
                Some(base) if is_loaded(target) => base,
                None if section.is_loaded => 0,
                _ => continue,
            };
            found.extend(relocations.iter().map(|relocation| {
                let symbol = symbols.get(relocation.r_sym(LE, false) as usize);
                let field = base.wrapping_add(relocation.r_offset.get(LE));
                let relocation = Relocation {
                    kind: relocation.r_type(LE, false),
                    symbol: symbol.map_or(Place::Address(0), |symbol| self.place_of(symbol)),
                    addend: relocation.r_addend.get(LE) as u64,
                };
                (field, relocation)
            }));
        }
        Ok(found.into_iter().collect())
    }
}
