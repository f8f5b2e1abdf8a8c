//! ELF's fixed-size records. One list of fields serves both to read and to write each.

#![expect(missing_docs, reason = "the ELF specification defines these fields")]

use super::constants::{SHN_UNDEF, STB_LOCAL};

/// Defines a struct of little-endian numbers that follow each other without padding.
///
/// Tables are copied whole. Decoding each field, unoptimised, would make a build script three times
/// slower on an object with many sections.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        impl $name {
            /// The size of one record in a file.
            pub const SIZE: usize = 0 $(+ size_of::<$type>())*;

            /// Reads as many whole records as `bytes` hold.
            pub fn read_table(bytes: &[u8]) -> Vec<Self> {
                let count = bytes.len() / Self::SIZE;
                let mut table = Vec::<Self>::with_capacity(count);
                // SAFETY: both buffers have room for `count` records, and any bytes are valid numbers.
                unsafe {
                    let records = table.as_mut_ptr().cast::<u8>();
                    records.copy_from_nonoverlapping(bytes.as_ptr(), count * Self::SIZE);
                    table.set_len(count);
                }
                Self::swap_if_big_endian(&mut table);
                table
            }

            /// Returns the records as a file holds them.
            pub fn write_table(table: &[Self]) -> Vec<u8> {
                let mut table = table.to_vec();
                Self::swap_if_big_endian(&mut table);
                let size = table.len() * Self::SIZE;
                // SAFETY: a record has no padding, so all of these bytes are initialised.
                unsafe { std::slice::from_raw_parts(table.as_ptr().cast::<u8>(), size) }.to_vec()
            }

            fn swap_if_big_endian(table: &mut [Self]) {
                if cfg!(target_endian = "big") {
                    for record in table {
                        $(record.$field = record.$field.swap_bytes();)*
                    }
                }
            }
        }

        const _: () = assert!(size_of::<$name>() == $name::SIZE, "a record has padding");
    };
}

record! {
    /// `Elf64_Ehdr`, with the parts of `e_ident` as fields.
    Header {
        ei_mag: u32,
        ei_class: u8,
        ei_data: u8,
        ei_version: u8,
        ei_osabi: u8,
        ei_abiversion_and_padding: u64,
        e_type: u16,
        e_machine: u16,
        e_version: u32,
        e_entry: u64,
        e_phoff: u64,
        e_shoff: u64,
        e_flags: u32,
        e_ehsize: u16,
        e_phentsize: u16,
        e_phnum: u16,
        e_shentsize: u16,
        e_shnum: u16,
        e_shstrndx: u16,
    }
}

record! {
    /// `Elf64_Shdr`.
    Section {
        sh_name: u32,
        sh_type: u32,
        sh_flags: u64,
        sh_addr: u64,
        sh_offset: u64,
        sh_size: u64,
        sh_link: u32,
        sh_info: u32,
        sh_addralign: u64,
        sh_entsize: u64,
    }
}

record! {
    /// `Elf64_Sym`.
    Symbol {
        st_name: u32,
        st_info: u8,
        st_other: u8,
        st_shndx: u16,
        st_value: u64,
        st_size: u64,
    }
}

record! {
    /// `Elf64_Rela`, with the halves of `r_info` as fields.
    Relocation {
        r_offset: u64,
        r_type: u32,
        r_sym: u32,
        r_addend: i64,
    }
}

record! {
    /// `Elf64_Dyn`.
    DynamicEntry {
        d_tag: i64,
        d_val: u64,
    }
}

record! {
    /// `Elf64_Word`: an entry of a section group, or of the table of extended section indices.
    Word {
        value: u32,
    }
}

impl Symbol {
    /// One of the `STB_` constants.
    pub fn st_bind(&self) -> u8 {
        self.st_info >> 4
    }

    /// One of the `STT_` constants.
    pub fn st_type(&self) -> u8 {
        self.st_info & 0xf
    }

    /// Sets the binding, and keeps the type.
    pub fn set_st_bind(&mut self, binding: u8) {
        self.st_info = binding << 4 | self.st_type();
    }

    /// Whether only its own object can name it.
    pub fn is_local(&self) -> bool {
        self.st_bind() == STB_LOCAL
    }

    /// Whether it is a definition, and no reference.
    pub fn is_defined(&self) -> bool {
        self.st_shndx != SHN_UNDEF
    }
}
