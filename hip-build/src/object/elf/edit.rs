//! Reads and changes the symbols and section names of a relocatable object.
//!
//! Changed tables are appended to the file, so nothing else moves and all indices stay valid.

use std::ffi::CStr;

use hip_toolchain::Result;
use object::LittleEndian;
use object::elf::{self, SectionHeader64, Sym64};
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{FileHeader, SectionHeader};

use super::common::{Header, LE, damaged, intern, place};
use super::write::{Binding, hidden_symbol};

/// A relocatable object, with the edits made so far.
pub struct Object<'a> {
    bytes: &'a [u8],
    header: Header,
    sections: Vec<SectionHeader64<LittleEndian>>,
    symbols: Vec<Sym64<LittleEndian>>,
    /// The indices of each added alias and of its original.
    aliases: Vec<(usize, usize)>,
    symbol_table: Option<usize>,
    symbol_names: Vec<u8>,
    section_names: Vec<u8>,
    section_names_index: usize,
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = *Header::parse(bytes).map_err(damaged)?;
        if header.e_type(LE) != elf::ET_REL || header.endian().is_err() {
            return Err(damaged("it is not a little-endian relocatable file"));
        }
        let sections = header.section_headers(LE, bytes).map_err(damaged)?;
        let data = |index: usize| {
            let section = sections
                .get(index)
                .ok_or_else(|| damaged("a table is missing"))?;
            section.data(LE, bytes).map(<[u8]>::to_vec).map_err(damaged)
        };
        let symbol_table = sections
            .iter()
            .position(|s| s.sh_type(LE) == elf::SHT_SYMTAB);
        let (symbols, symbol_names) = match symbol_table.map(|index| &sections[index]) {
            Some(table) => (
                table.data_as_array(LE, bytes).map_err(damaged)?.to_vec(),
                data(table.sh_link(LE) as usize)?,
            ),
            None => Default::default(),
        };
        let section_names_index = header.shstrndx(LE, bytes).map_err(damaged)? as usize;
        Ok(Self {
            bytes,
            header,
            sections: sections.to_vec(),
            symbols,
            aliases: Vec::new(),
            symbol_table,
            symbol_names,
            section_names: data(section_names_index)?,
            section_names_index,
        })
    }

    pub fn machine(&self) -> u16 {
        self.header.e_machine(LE)
    }

    /// The global symbols that this object defines.
    pub fn defined(&self) -> Vec<&str> {
        self.globals(true)
    }

    /// The symbols that this object defines and that no other may define too.
    pub fn strongly_defined(&self) -> Vec<String> {
        let is_strong = |symbol: &&Sym64<LittleEndian>| {
            symbol.st_bind() == elf::STB_GLOBAL && symbol.st_shndx.get(LE) != elf::SHN_UNDEF
        };
        let name = |symbol: &Sym64<LittleEndian>| {
            name_at(&self.symbol_names, symbol.st_name.get(LE)).to_owned()
        };
        self.symbols.iter().filter(is_strong).map(name).collect()
    }

    /// The symbols that this object needs from others.
    pub fn undefined(&self) -> Vec<&str> {
        self.globals(false)
    }

    /// Whether it has code that runs when a program starts or ends.
    pub fn has_constructors(&self) -> bool {
        let kinds = [
            elf::SHT_INIT_ARRAY,
            elf::SHT_FINI_ARRAY,
            elf::SHT_PREINIT_ARRAY,
        ];
        self.sections.iter().any(|section| {
            let name = name_at(&self.section_names, section.sh_name(LE));
            kinds.contains(&section.sh_type(LE))
                || name.starts_with(".ctors")
                || name.starts_with(".dtors")
        })
    }

    pub fn section_data(&self, name: &str) -> Option<&'a [u8]> {
        self.sections[self.section_named(name)?]
            .data(LE, self.bytes)
            .ok()
    }

    /// Renames a global symbol, if there is one of that name.
    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some(index) = self.global_named(old) {
            let name = intern(&mut self.symbol_names, new);
            self.symbols[index].st_name.set(LE, name);
        }
    }

    /// Renames each symbol that has a suffix to `NAME.SUFFIX`, and makes it hidden. A global definition
    /// that `is_needed` by its old name keeps that as an alias.
    pub fn add_suffix(
        &mut self,
        suffix_of: &dyn Fn(&str) -> Option<String>,
        is_needed: &dyn Fn(&str) -> bool,
    ) {
        for index in 0..self.symbols.len() {
            let original = self.symbols[index];
            let name = name_at(&self.symbol_names, original.st_name.get(LE));
            let Some(suffix) = suffix_of(name) else {
                continue;
            };
            let (keeps_alias, name) = (is_needed(name), format!("{name}.{suffix}"));
            let symbol = &mut self.symbols[index];
            symbol
                .st_name
                .set(LE, intern(&mut self.symbol_names, &name));
            if original.st_bind() != elf::STB_LOCAL && original.st_shndx.get(LE) != elf::SHN_UNDEF {
                symbol.st_other = elf::STV_HIDDEN;
                if keeps_alias {
                    self.aliases.push((self.symbols.len(), index));
                    self.symbols.push(original);
                }
            }
        }
    }

    /// Gives a hidden global `alias` to the local symbol that `is_wanted` picks by name. Returns
    /// whether there is one.
    #[cfg(feature = "bindings")]
    pub fn export_local(&mut self, is_wanted: &dyn Fn(&str) -> bool, alias: &str) -> bool {
        let found = self.symbols.iter().position(|symbol| {
            symbol.st_bind() == elf::STB_LOCAL
                && is_wanted(name_at(&self.symbol_names, symbol.st_name.get(LE)))
        });
        if let Some(index) = found {
            let mut symbol = self.symbols[index];
            (symbol.st_name).set(LE, intern(&mut self.symbol_names, alias));
            symbol.set_st_info(elf::STB_GLOBAL, symbol.st_type());
            symbol.st_other = elf::STV_HIDDEN;
            self.aliases.push((self.symbols.len(), index));
            self.symbols.push(symbol);
        }
        found.is_some()
    }

    /// Turns a definition into a reference.
    pub fn undefine(&mut self, name: &str) {
        if let Some(index) = self.global_named(name) {
            let name = self.symbols[index].st_name.get(LE);
            self.symbols[index] = hidden_symbol(name, elf::SHN_UNDEF, Binding::Strong);
        }
    }

    /// Keeps a definition out of dynamic symbol tables, and sets its binding.
    pub fn hide(&mut self, name: &str, binding: Binding) {
        if let Some(index) = self.global_named(name) {
            let symbol = &mut self.symbols[index];
            symbol.st_other = elf::STV_HIDDEN;
            let hidden = hidden_symbol(0, elf::SHN_UNDEF, binding);
            symbol.set_st_info(hidden.st_bind(), symbol.st_type());
        }
    }

    /// Lets other objects override all that this one defines.
    pub fn weaken(&mut self) {
        for symbol in &mut self.symbols {
            if symbol.st_bind() == elf::STB_GLOBAL && symbol.st_shndx.get(LE) != elf::SHN_UNDEF {
                symbol.set_st_info(elf::STB_WEAK, symbol.st_type());
            }
        }
    }

    /// Defines an absolute symbol that only serves to satisfy a reference.
    pub fn define_marker(&mut self, name: &str) {
        self.add_symbol(name, elf::SHN_ABS);
    }

    /// Adds an undefined symbol, so that a linker also takes the archive member that defines it.
    pub fn refer_to(&mut self, name: &str) {
        self.add_symbol(name, elf::SHN_UNDEF);
    }

    /// Renames a section, and protects it from `--gc-sections`.
    pub fn rename_and_retain_section(&mut self, old: &str, new: &str) {
        while let Some(index) = self.section_named(old) {
            let section = &mut self.sections[index];
            section
                .sh_name
                .set(LE, intern(&mut self.section_names, new));
            let flags = section.sh_flags(LE) | u64::from(elf::SHF_GNU_RETAIN);
            section.sh_flags.set(LE, flags);
            self.header.e_ident.os_abi = elf::ELFOSABI_GNU;
        }
    }

    /// Empties the sections that `unwanted` picks by name.
    pub fn drop_sections(&mut self, unwanted: impl Fn(&[u8]) -> bool) {
        let dropped = intern(&mut self.section_names, ".dropped");
        for section in &mut self.sections {
            if unwanted(name_at(&self.section_names, section.sh_name(LE)).as_bytes()) {
                section.sh_name.set(LE, dropped);
                section.sh_type.set(LE, elf::SHT_PROGBITS);
                section.sh_size.set(LE, 0);
            }
        }
    }

    /// Returns the edited file.
    pub fn finish(mut self) -> Vec<u8> {
        let mut file = self.bytes.to_vec();
        // Clang keeps symbol and section names in one table. Each gets a table of its own here.
        let mut tables = vec![(self.section_names_index, self.section_names.clone())];
        if let Some(index) = self.symbol_table {
            let mut names_index = self.sections[index].sh_link(LE) as usize;
            if names_index == self.section_names_index {
                self.sections.push(self.sections[names_index]);
                names_index = self.sections.len() - 1;
                self.sections[index].sh_link.set(LE, names_index as u32);
            }
            tables.push((names_index, self.symbol_names.clone()));
            tables.push((index, bytes_of_slice(&self.symbols).to_vec()));
        }
        tables.extend(self.grown_section_index_table());
        for (index, data) in tables {
            self.sections[index]
                .sh_offset
                .set(LE, place(&mut file, &data, 8));
            self.sections[index].sh_size.set(LE, data.len() as u64);
        }
        self.store_section_count();
        let section_table = place(&mut file, bytes_of_slice(&self.sections), 8);
        self.header.e_shoff.set(LE, section_table);
        file[..size_of::<Header>()].copy_from_slice(bytes_of(&self.header));
        file
    }

    /// An object with `SHN_LORESERVE` sections or more has a `.symtab_shndx` table, which must keep
    /// one entry for each symbol.
    fn grown_section_index_table(&self) -> Option<(usize, Vec<u8>)> {
        let index = (self.sections.iter()).position(|s| s.sh_type(LE) == elf::SHT_SYMTAB_SHNDX)?;
        let mut data = self.sections[index].data(LE, self.bytes).ok()?.to_vec();
        data.resize(4 * self.symbols.len(), 0);
        for &(alias, original) in &self.aliases {
            data.copy_within(4 * original..4 * original + 4, 4 * alias);
        }
        Some((index, data))
    }

    fn store_section_count(&mut self) {
        let count = self.sections.len();
        let fits = count < usize::from(elf::SHN_LORESERVE);
        self.header
            .e_shnum
            .set(LE, if fits { count as u16 } else { 0 });
        self.sections[0]
            .sh_size
            .set(LE, if fits { 0 } else { count as u64 });
    }

    fn add_symbol(&mut self, name: &str, section: u16) {
        let name = intern(&mut self.symbol_names, name);
        self.symbols
            .push(hidden_symbol(name, section, Binding::Strong));
    }

    fn globals(&self, defined: bool) -> Vec<&str> {
        let mut names = Vec::new();
        for symbol in &self.symbols {
            if symbol.st_bind() != elf::STB_LOCAL
                && (symbol.st_shndx.get(LE) != elf::SHN_UNDEF) == defined
            {
                names.push(name_at(&self.symbol_names, symbol.st_name.get(LE)));
            }
        }
        names
    }

    fn global_named(&self, name: &str) -> Option<usize> {
        self.symbols.iter().position(|symbol| {
            symbol.st_bind() != elf::STB_LOCAL
                && name_at(&self.symbol_names, symbol.st_name.get(LE)) == name
        })
    }

    fn section_named(&self, name: &str) -> Option<usize> {
        (self.sections.iter()).position(|s| name_at(&self.section_names, s.sh_name(LE)) == name)
    }
}

fn name_at(table: &[u8], offset: u32) -> &str {
    let name = CStr::from_bytes_until_nul(table.get(offset as usize..).unwrap_or_default());
    name.ok()
        .and_then(|name| name.to_str().ok())
        .unwrap_or_default()
}
