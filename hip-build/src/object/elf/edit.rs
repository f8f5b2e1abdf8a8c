//! Reads and changes the symbols and section names of a relocatable object.
//!
//! Changed tables are appended to the file, so nothing else moves and all indices stay valid.

use hip_toolchain::Result;
use hip_toolchain::format::elf::{self, File, Header, Section, Symbol, Word};

use super::common::{intern, place};
use super::write::{Binding, hidden_symbol};

/// A relocatable object, with the edits made so far.
pub struct Object<'a> {
    file: File<'a>,
    symbols: Vec<Symbol>,
    /// `.symtab_shndx`, which an object with `SHN_LORESERVE` sections or more has.
    extended_indices: Vec<Word>,
    symbol_names: Vec<u8>,
    section_names: Vec<u8>,
    section_names_index: usize,
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = File::parse(bytes)?;
        if file.header.e_type != elf::ET_REL {
            return Err(elf::unusable("it is not a relocatable object"));
        }
        let symbols = file.symbols(elf::SHT_SYMTAB)?;
        let section_names_index = file.names_index()?;
        Ok(Self {
            symbols: symbols.entries,
            extended_indices: symbols.extended_indices,
            symbol_names: symbols.names.to_vec(),
            section_names: file.data(file.section(section_names_index)?)?.to_vec(),
            section_names_index: section_names_index as usize,
            file,
        })
    }

    pub fn machine(&self) -> u16 {
        self.file.header.e_machine
    }

    /// The global symbols that this object defines.
    pub fn defined(&self) -> Vec<&str> {
        self.globals(true)
    }

    /// The symbols that this object defines and that no other may define too.
    pub fn strongly_defined(&self) -> Vec<String> {
        let mut names = Vec::new();
        for symbol in &self.symbols {
            if symbol.st_bind() == elf::STB_GLOBAL && symbol.is_defined() {
                names.push(name_at(&self.symbol_names, symbol.st_name).to_owned());
            }
        }
        names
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
        self.file.sections.iter().any(|section| {
            let name = name_at(&self.section_names, section.sh_name);
            kinds.contains(&section.sh_type)
                || name.starts_with(".ctors")
                || name.starts_with(".dtors")
        })
    }

    pub fn section_data(&self, name: &str) -> Option<&'a [u8]> {
        let section = &self.file.sections[self.section_named(name)?];
        self.file.data(section).ok()
    }

    /// Renames a global symbol, if there is one of that name.
    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some(index) = self.global_named(old) {
            let name = intern(&mut self.symbol_names, new);
            self.symbols[index].st_name = name;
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
            let name = name_at(&self.symbol_names, original.st_name);
            let Some(suffix) = suffix_of(name) else {
                continue;
            };
            let (keeps_alias, name) = (is_needed(name), format!("{name}.{suffix}"));
            let symbol = &mut self.symbols[index];
            symbol.st_name = intern(&mut self.symbol_names, &name);
            if !original.is_local() && original.is_defined() {
                symbol.st_other = elf::STV_HIDDEN;
                if keeps_alias {
                    self.add_alias(original, index);
                }
            }
        }
    }

    /// Gives a hidden global `alias` to the local symbol that `is_wanted` picks by name. Returns
    /// whether there is one.
    #[cfg(feature = "bindings")]
    pub fn export_local(&mut self, is_wanted: &dyn Fn(&str) -> bool, alias: &str) -> bool {
        let found = self.symbols.iter().position(|symbol| {
            symbol.is_local() && is_wanted(name_at(&self.symbol_names, symbol.st_name))
        });
        if let Some(index) = found {
            let mut symbol = self.symbols[index];
            symbol.st_name = intern(&mut self.symbol_names, alias);
            symbol.set_st_bind(elf::STB_GLOBAL);
            symbol.st_other = elf::STV_HIDDEN;
            self.add_alias(symbol, index);
        }
        found.is_some()
    }

    /// Turns a definition into a reference.
    pub fn undefine(&mut self, name: &str) {
        if let Some(index) = self.global_named(name) {
            let name = self.symbols[index].st_name;
            self.symbols[index] = hidden_symbol(name, elf::SHN_UNDEF, Binding::Strong);
        }
    }

    /// Keeps a definition out of dynamic symbol tables, and sets its binding.
    pub fn hide(&mut self, name: &str, binding: Binding) {
        if let Some(index) = self.global_named(name) {
            let symbol = &mut self.symbols[index];
            symbol.st_other = elf::STV_HIDDEN;
            symbol.set_st_bind(binding.st_bind());
        }
    }

    /// Lets other objects override all that this one defines.
    pub fn weaken(&mut self) {
        for symbol in &mut self.symbols {
            if symbol.st_bind() == elf::STB_GLOBAL && symbol.is_defined() {
                symbol.set_st_bind(elf::STB_WEAK);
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
            let section = &mut self.file.sections[index];
            section.sh_name = intern(&mut self.section_names, new);
            section.sh_flags |= elf::SHF_GNU_RETAIN;
            self.file.header.ei_osabi = elf::ELFOSABI_GNU;
        }
    }

    /// Empties the sections that `unwanted` picks by name.
    pub fn drop_sections(&mut self, unwanted: impl Fn(&[u8]) -> bool) {
        let dropped = intern(&mut self.section_names, ".dropped");
        for section in &mut self.file.sections {
            if unwanted(name_at(&self.section_names, section.sh_name).as_bytes()) {
                section.sh_name = dropped;
                section.sh_type = elf::SHT_PROGBITS;
                section.sh_size = 0;
            }
        }
    }

    /// Returns the edited file.
    pub fn finish(mut self) -> Vec<u8> {
        let mut bytes = self.file.bytes.to_vec();
        let symbol_table = self.file.section_of_type(elf::SHT_SYMTAB);
        let index_table = self.file.section_of_type(elf::SHT_SYMTAB_SHNDX);
        let (mut header, mut sections) = (self.file.header, self.file.sections);
        let mut append = |section: &mut Section, data: &[u8]| {
            section.sh_offset = place(&mut bytes, data, 8);
            section.sh_size = data.len() as u64;
        };
        append(&mut sections[self.section_names_index], &self.section_names);
        if let Some(index) = symbol_table {
            // Clang keeps symbol and section names in one table. Each gets a table of its own here.
            if sections[index].sh_link as usize == self.section_names_index {
                sections[index].sh_link = sections.len() as u32;
                sections.push(sections[self.section_names_index]);
            }
            let names_index = sections[index].sh_link as usize;
            append(&mut sections[names_index], &self.symbol_names);
            append(&mut sections[index], &Symbol::write_table(&self.symbols));
        }
        if let Some(index) = index_table {
            (self.extended_indices).resize(self.symbols.len(), Word::default());
            append(
                &mut sections[index],
                &Word::write_table(&self.extended_indices),
            );
        }
        (header.e_shnum, sections[0].sh_size) = match sections.len() {
            count if count < usize::from(elf::SHN_LORESERVE) => (count as u16, 0),
            count => (0, count as u64),
        };
        header.e_shoff = place(&mut bytes, &Section::write_table(&sections), 8);
        bytes[..Header::SIZE].copy_from_slice(&Header::write_table(&[header]));
        bytes
    }

    /// Adds a symbol that lies in the same section as the one at `original`.
    fn add_alias(&mut self, alias: Symbol, original: usize) {
        if let Some(&section) = self.extended_indices.get(original) {
            (self.extended_indices).resize(self.symbols.len(), Word::default());
            self.extended_indices.push(section);
        }
        self.symbols.push(alias);
    }

    fn add_symbol(&mut self, name: &str, section: u16) {
        let name = intern(&mut self.symbol_names, name);
        self.symbols
            .push(hidden_symbol(name, section, Binding::Strong));
    }

    fn globals(&self, defined: bool) -> Vec<&str> {
        let mut names = Vec::new();
        for symbol in &self.symbols {
            if !symbol.is_local() && symbol.is_defined() == defined {
                names.push(name_at(&self.symbol_names, symbol.st_name));
            }
        }
        names
    }

    fn global_named(&self, name: &str) -> Option<usize> {
        self.symbols.iter().position(|symbol| {
            !symbol.is_local() && name_at(&self.symbol_names, symbol.st_name) == name
        })
    }

    fn section_named(&self, name: &str) -> Option<usize> {
        (self.file.sections.iter()).position(|s| name_at(&self.section_names, s.sh_name) == name)
    }
}

fn name_at(table: &[u8], offset: u32) -> &str {
    let name = elf::string_at(table, offset.into()).unwrap_or_default();
    std::str::from_utf8(name).unwrap_or_default()
}
