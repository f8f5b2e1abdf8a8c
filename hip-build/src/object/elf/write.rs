//! Writes objects that hold only data and symbols.

use object::elf::{self, Ident, Rela64, SectionHeader64, Sym64};
use object::pod::{bytes_of, bytes_of_slice};
use object::{I64, LittleEndian, U16, U32, U64};

use super::common::{Header, LE, intern, place};

/// Whether another object may override a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Strong,
    Weak,
}

/// An object under construction. Its symbols are hidden, so no program or plug-in exports them.
pub struct NewObject {
    machine: u16,
    file: Vec<u8>,
    sections: Vec<SectionHeader64<LittleEndian>>,
    symbols: Vec<Sym64<LittleEndian>>,
    names: Vec<u8>,
    required: Vec<u32>,
}

const NAMES_SECTION: u32 = 1;
const SYMBOLS_SECTION: u32 = 2;

impl NewObject {
    pub fn new(machine: u16) -> Self {
        let mut object = Self {
            machine,
            file: vec![0; size_of::<Header>()],
            sections: Vec::new(),
            symbols: vec![Sym64::default()],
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
    pub fn section(&mut self, name: &str, flags: u32, alignment: usize, data: &[u8]) -> u16 {
        self.add_section(name, elf::SHT_PROGBITS, flags, alignment, data)
    }

    /// Defines a symbol that covers a section.
    pub fn define(&mut self, name: &str, section: u16, binding: Binding) {
        let mut symbol = hidden_symbol(intern(&mut self.names, name), section, binding);
        symbol.st_size = self.sections[usize::from(section)].sh_size;
        self.symbols.push(symbol);
    }

    /// Defines a strong symbol for one byte in a COMDAT group, of which a link keeps the first.
    pub fn define_once(&mut self, name: &str, section_name: &str, flags: u32) {
        // A group's section has to come before its members.
        let words = [elf::GRP_COMDAT, self.sections.len() as u32 + 1].map(u32::to_le_bytes);
        let group = self.add_section(".group", elf::SHT_GROUP, 0, 4, words.as_flattened());
        self.link_table::<u32>(group, SYMBOLS_SECTION, self.symbols.len() as u32);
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
            (NAMES_SECTION, self.names.as_slice()),
            (SYMBOLS_SECTION, bytes_of_slice(&self.symbols)),
        ] {
            let section = &mut self.sections[index as usize];
            section.sh_offset.set(LE, place(&mut self.file, data, 8));
            section.sh_size.set(LE, data.len() as u64);
        }
        let first_global = 1;
        self.link_table::<Sym64<LittleEndian>>(SYMBOLS_SECTION as u16, NAMES_SECTION, first_global);
        let section_table = place(&mut self.file, bytes_of_slice(&self.sections), 8);
        let header = self.header(section_table);
        self.file[..size_of::<Header>()].copy_from_slice(bytes_of(&header));
        self.file
    }

    /// Linkers report an undefined symbol only if a section that they keep has a relocation for it.
    fn add_required_table(&mut self) {
        let kind = match self.machine {
            elf::EM_AARCH64 => elf::R_AARCH64_ABS64,
            _ => elf::R_X86_64_64,
        };
        let relocations: Vec<Rela64<LittleEndian>> = (self.required.iter().zip((0..).step_by(8)))
            .map(|(&symbol, offset)| Rela64 {
                r_offset: U64::new(LE, offset),
                r_info: Rela64::r_info(LE, false, symbol, kind),
                r_addend: I64::new(LE, 0),
            })
            .collect();
        let flags = elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_GNU_RETAIN;
        let table = self.section(".hip_required", flags, 8, &vec![0; 8 * relocations.len()]);
        let data = bytes_of_slice(&relocations);
        let index = self.add_section(
            ".rela.hip_required",
            elf::SHT_RELA,
            elf::SHF_INFO_LINK,
            8,
            data,
        );
        self.link_table::<Rela64<LittleEndian>>(index, SYMBOLS_SECTION, table.into());
    }

    /// Sets the fields by which a section that is a table of `Entry` refers to other sections.
    fn link_table<Entry>(&mut self, index: u16, link: u32, info: u32) {
        let section = &mut self.sections[usize::from(index)];
        section.sh_link.set(LE, link);
        section.sh_info.set(LE, info);
        section.sh_entsize.set(LE, size_of::<Entry>() as u64);
    }

    fn add_section(
        &mut self,
        name: &str,
        kind: u32,
        flags: u32,
        alignment: usize,
        data: &[u8],
    ) -> u16 {
        // Only the address needs the full alignment; padding the file as well would waste space.
        let offset = if data.is_empty() {
            0
        } else {
            place(&mut self.file, data, 8)
        };
        self.sections.push(SectionHeader64 {
            sh_name: U32::new(LE, intern(&mut self.names, name)),
            sh_type: U32::new(LE, kind),
            sh_flags: U64::new(LE, flags.into()),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, offset),
            sh_size: U64::new(LE, data.len() as u64),
            sh_link: U32::new(LE, 0),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, alignment as u64),
            sh_entsize: U64::new(LE, 0),
        });
        (self.sections.len() - 1) as u16
    }

    fn header(&self, section_table: u64) -> Header {
        Header {
            e_ident: Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                // GNU ld honours `SHF_GNU_RETAIN` only with this.
                os_abi: elf::ELFOSABI_GNU,
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: U16::new(LE, elf::ET_REL),
            e_machine: U16::new(LE, self.machine),
            e_version: U32::new(LE, elf::EV_CURRENT.into()),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, 0),
            e_shoff: U64::new(LE, section_table),
            e_flags: U32::new(LE, 0),
            e_ehsize: U16::new(LE, size_of::<Header>() as u16),
            e_phentsize: U16::new(LE, 0),
            e_phnum: U16::new(LE, 0),
            e_shentsize: U16::new(LE, size_of::<SectionHeader64<LittleEndian>>() as u16),
            e_shnum: U16::new(LE, self.sections.len() as u16),
            e_shstrndx: U16::new(LE, NAMES_SECTION as u16),
        }
    }
}

pub(super) fn hidden_symbol(name: u32, section: u16, binding: Binding) -> Sym64<LittleEndian> {
    let binding = match binding {
        Binding::Strong => elf::STB_GLOBAL,
        Binding::Weak => elf::STB_WEAK,
    };
    let kind = if section == elf::SHN_UNDEF {
        elf::STT_NOTYPE
    } else {
        elf::STT_OBJECT
    };
    Sym64 {
        st_name: U32::new(LE, name),
        st_info: binding << 4 | kind,
        st_other: elf::STV_HIDDEN,
        st_shndx: U16::new(LE, section),
        ..Sym64::default()
    }
}
