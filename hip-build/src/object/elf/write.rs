//! Writes objects that hold only data and symbols.

use hip_toolchain::format::elf::{self, Header, Relocation, Section, Symbol, Word};

use super::common::{intern, place};

/// Whether another object may override a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Strong,
    Weak,
}

impl Binding {
    pub(super) fn st_bind(self) -> u8 {
        match self {
            Self::Strong => elf::STB_GLOBAL,
            Self::Weak => elf::STB_WEAK,
        }
    }
}

/// An object under construction. Its symbols are hidden, so no program or plug-in exports them.
pub struct NewObject {
    machine: u16,
    file: Vec<u8>,
    sections: Vec<Section>,
    symbols: Vec<Symbol>,
    names: Vec<u8>,
    required: Vec<u32>,
}

const NAMES_SECTION: u32 = 1;
const SYMBOLS_SECTION: u32 = 2;

impl NewObject {
    pub fn new(machine: u16) -> Self {
        let mut object = Self {
            machine,
            file: vec![0; Header::SIZE],
            sections: Vec::new(),
            symbols: vec![Symbol::default()],
            names: Vec::new(),
            required: Vec::new(),
        };
        object.add_section("", elf::SHT_NULL, 0, 0, &[]);
        object.add_section(".strtab", elf::SHT_STRTAB, 0, 1, &[]);
        object.add_section(".symtab", elf::SHT_SYMTAB, 0, 8, &[]);
        // Without this, GNU ld gives the whole program an executable stack.
        object.section(".note.GNU-stack", 0, 1, &[]);
        object
    }

    /// Adds a section and returns its index.
    pub fn section(&mut self, name: &str, flags: u64, alignment: usize, data: &[u8]) -> u16 {
        self.add_section(name, elf::SHT_PROGBITS, flags, alignment, data)
    }

    /// Defines a symbol that covers a section.
    pub fn define(&mut self, name: &str, section: u16, binding: Binding) {
        let mut symbol = hidden_symbol(intern(&mut self.names, name), section, binding);
        symbol.st_size = self.sections[usize::from(section)].sh_size;
        self.symbols.push(symbol);
    }

    /// Defines a strong symbol for one byte in a COMDAT group, of which a link keeps the first.
    pub fn define_once(&mut self, name: &str, section_name: &str, flags: u64) {
        // A group's section has to come before its members.
        let member = self.sections.len() as u32 + 1;
        let words = [
            Word {
                value: elf::GRP_COMDAT,
            },
            Word { value: member },
        ];
        let group = self.add_section(".group", elf::SHT_GROUP, 0, 4, &Word::write_table(&words));
        self.link_table(
            group,
            Word::SIZE,
            SYMBOLS_SECTION,
            self.symbols.len() as u32,
        );
        let section = self.section(section_name, flags | elf::SHF_GROUP, 1, &[0]);
        self.define(name, section, Binding::Strong);
    }

    /// Makes a link fail unless some other object defines `name`.
    pub fn require(&mut self, name: &str) {
        self.required.push(self.symbols.len() as u32);
        let name = intern(&mut self.names, name);
        self.symbols
            .push(hidden_symbol(name, elf::SHN_UNDEF, Binding::Strong));
    }

    pub fn finish(mut self) -> Vec<u8> {
        if !self.required.is_empty() {
            self.add_required_table();
        }
        for (index, data) in [
            (NAMES_SECTION, &self.names),
            (SYMBOLS_SECTION, &Symbol::write_table(&self.symbols)),
        ] {
            let section = &mut self.sections[index as usize];
            section.sh_offset = place(&mut self.file, data, 8);
            section.sh_size = data.len() as u64;
        }
        let first_global = 1;
        self.link_table(
            SYMBOLS_SECTION as u16,
            Symbol::SIZE,
            NAMES_SECTION,
            first_global,
        );
        let section_table = place(&mut self.file, &Section::write_table(&self.sections), 8);
        let header = self.header(section_table);
        self.file[..Header::SIZE].copy_from_slice(&Header::write_table(&[header]));
        self.file
    }

    /// Linkers report an undefined symbol only if a section that they keep has a relocation for it.
    fn add_required_table(&mut self) {
        let kind = match self.machine {
            elf::EM_AARCH64 => elf::R_AARCH64_ABS64,
            _ => elf::R_X86_64_64,
        };
        let mut relocations = Vec::new();
        for &symbol in &self.required {
            relocations.push(Relocation {
                r_offset: 8 * relocations.len() as u64,
                r_type: kind,
                r_sym: symbol,
                r_addend: 0,
            });
        }
        let flags = elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_GNU_RETAIN;
        let table = self.section(".hip_required", flags, 8, &vec![0; 8 * relocations.len()]);
        let data = &Relocation::write_table(&relocations);
        let index = self.add_section(
            ".rela.hip_required",
            elf::SHT_RELA,
            elf::SHF_INFO_LINK,
            8,
            data,
        );
        self.link_table(index, Relocation::SIZE, SYMBOLS_SECTION, table.into());
    }

    /// Sets the fields by which a section that is a table refers to other sections.
    fn link_table(&mut self, index: u16, entry_size: usize, link: u32, info: u32) {
        let section = &mut self.sections[usize::from(index)];
        section.sh_link = link;
        section.sh_info = info;
        section.sh_entsize = entry_size as u64;
    }

    fn add_section(
        &mut self,
        name: &str,
        kind: u32,
        flags: u64,
        alignment: usize,
        data: &[u8],
    ) -> u16 {
        // Only the address needs the full alignment; padding the file as well would waste space.
        let offset = if data.is_empty() {
            0
        } else {
            place(&mut self.file, data, 8)
        };
        self.sections.push(Section {
            sh_name: intern(&mut self.names, name),
            sh_type: kind,
            sh_flags: flags,
            sh_offset: offset,
            sh_size: data.len() as u64,
            sh_addralign: alignment as u64,
            ..Section::default()
        });
        (self.sections.len() - 1) as u16
    }

    fn header(&self, section_table: u64) -> Header {
        Header {
            ei_mag: elf::ELFMAG,
            ei_class: elf::ELFCLASS64,
            ei_data: elf::ELFDATA2LSB,
            ei_version: elf::EV_CURRENT,
            // GNU ld honours `SHF_GNU_RETAIN` only with this.
            ei_osabi: elf::ELFOSABI_GNU,
            e_type: elf::ET_REL,
            e_machine: self.machine,
            e_version: elf::EV_CURRENT.into(),
            e_shoff: section_table,
            e_ehsize: Header::SIZE as u16,
            e_shentsize: Section::SIZE as u16,
            e_shnum: self.sections.len() as u16,
            e_shstrndx: NAMES_SECTION as u16,
            ..Header::default()
        }
    }
}

pub(super) fn hidden_symbol(name: u32, section: u16, binding: Binding) -> Symbol {
    let kind = if section == elf::SHN_UNDEF {
        elf::STT_NOTYPE
    } else {
        elf::STT_OBJECT
    };
    Symbol {
        st_name: name,
        st_info: binding.st_bind() << 4 | kind,
        st_other: elf::STV_HIDDEN,
        st_shndx: section,
        ..Symbol::default()
    }
}
