//! A host file as a loader would see it: bytes at addresses, and pointers with their relocations.

use std::collections::BTreeMap;

use hip_toolchain::Result;
use object::LittleEndian as LE;

use crate::binary::elf::{Elf, Section, Symbol};

/// What a pointer points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location<'a> {
    /// Something in this file.
    Address(u64),
    /// A symbol that another file defines.
    Import(&'a [u8]),
}

impl Location<'_> {
    /// Adds an offset to an address. An import is returned unchanged.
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
    /// The symbol's address, or its name if it is undefined.
    pub symbol: Location<'a>,
    /// `r_addend`.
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

    /// Indexes the relocations, which [`Self::pointer_at`] needs.
    pub fn relocate(&mut self) -> Result<()> {
        self.relocations = self.read_relocations()?;
        Ok(())
    }

    /// Returns the loaded sections with their addresses.
    pub fn sections(&self) -> impl Iterator<Item = (u64, &Section<'a>)> {
        let sections = self.elf.sections.iter().enumerate();
        sections
            .filter(|(_, section)| section.is_loaded)
            .map(|(index, section)| (self.base_of(index).unwrap_or(section.address), section))
    }

    /// Returns a symbol's address, or its name if it is undefined.
    pub fn location_of(&self, symbol: &Symbol<'a>) -> Location<'a> {
        if symbol.is_undefined && !symbol.name.is_empty() {
            return Location::Import(symbol.name);
        }
        let base = symbol.section.and_then(|index| self.base_of(index));
        Location::Address(base.unwrap_or(0)).plus(symbol.value)
    }

    /// Returns the bytes from `address` to the end of its section.
    pub fn bytes_at(&self, address: u64) -> Option<&'a [u8]> {
        let (start, bytes) = self.contents.range(..=address).next_back()?;
        bytes.get(usize::try_from(address - start).ok()?..)
    }

    /// Returns the 64 bits at `address`, without applying any relocation.
    pub fn number_at(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes_at(address)?.first_chunk()?))
    }

    /// Returns the pointer at `address`, with its relocation applied.
    pub fn pointer_at(&self, address: u64) -> Option<Location<'a>> {
        match self.relocations.get(&address) {
            Some(relocation) => Some(relocation.symbol.plus(relocation.addend)),
            None => self.number_at(address).map(Location::Address),
        }
    }

    /// Returns the bytes from `location` to the next NUL, or to the end of their section.
    pub fn string_at(&self, location: Location<'a>) -> Option<&'a [u8]> {
        match location {
            Location::Address(address) => self.bytes_at(address)?.split(|&byte| byte == 0).next(),
            Location::Import(_) => None,
        }
    }

    /// Returns a made-up base address for a section of an object file, where all sections start at
    /// 0.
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
                    symbol: symbol.map_or(Location::Address(0), |symbol| self.location_of(symbol)),
                    addend: relocation.r_addend.get(LE) as u64,
                };
                (field, relocation)
            }));
        }
        Ok(found.into_iter().collect())
    }
}
