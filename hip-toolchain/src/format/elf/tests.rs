//! Compares the reader with the `object` crate, on the test program itself.

use object::LittleEndian as LE;
use object::read::elf::{FileHeader, SectionHeader};

use super::*;

macro_rules! assert_same_constants {
    ($($name:ident)*) => { $(assert_eq!($name as u64, object::elf::$name as u64, stringify!($name));)* };
}

#[test]
#[allow(clippy::unnecessary_cast, reason = "the constants have several types")]
fn constants_have_their_standard_values() {
    assert_eq!(ELFMAG.to_le_bytes(), object::elf::ELFMAG);
    assert_same_constants!(
        ELFCLASS64 ELFDATA2LSB ELFOSABI_GNU EV_CURRENT ET_REL EM_X86_64 EM_AARCH64
        SHN_UNDEF SHN_LORESERVE SHN_ABS SHN_XINDEX
        SHT_NULL SHT_PROGBITS SHT_SYMTAB SHT_STRTAB SHT_RELA SHT_DYNAMIC SHT_NOBITS SHT_DYNSYM
        SHT_INIT_ARRAY SHT_FINI_ARRAY SHT_PREINIT_ARRAY SHT_GROUP SHT_SYMTAB_SHNDX
        SHF_WRITE SHF_ALLOC SHF_STRINGS SHF_INFO_LINK SHF_GROUP SHF_GNU_RETAIN GRP_COMDAT
        STB_LOCAL STB_GLOBAL STB_WEAK STT_NOTYPE STT_OBJECT STT_FUNC STT_SECTION STV_HIDDEN
        DT_NULL DT_NEEDED DT_SONAME R_X86_64_64 R_X86_64_32 R_AARCH64_ABS64 R_AARCH64_ABS32
    );
}

fn this_program() -> Vec<u8> {
    std::fs::read(std::env::current_exe().unwrap()).unwrap()
}

#[test]
fn sections_relocations_and_symbols_read_as_the_object_crate_reads_them() {
    let bytes = &this_program()[..];
    let ours = File::parse(bytes).unwrap();
    let header = object::elf::FileHeader64::<LE>::parse(bytes).unwrap();
    let theirs = header.sections(LE, bytes).unwrap();
    assert_eq!(ours.header.e_machine, header.e_machine(LE));
    assert_eq!(ours.sections.len(), theirs.len());

    let mut relocations = 0;
    for (a, b) in ours.sections.iter().zip(theirs.iter()) {
        assert_eq!(ours.name(a).unwrap(), theirs.section_name(LE, b).unwrap());
        assert!(ours.data(a).unwrap() == b.data(LE, bytes).unwrap());
        assert_eq!((a.sh_flags, a.sh_info), (b.sh_flags(LE), b.sh_info(LE)));
        let expected = b.rela(LE, bytes).unwrap().map_or(&[][..], |it| it.0);
        let found = ours.relocations(a).unwrap();
        assert!(Relocation::write_table(&found) == object::bytes_of_slice(expected));
        for (a, b) in found.iter().zip(expected) {
            let info = (b.r_sym(LE, false), b.r_type(LE, false));
            assert_eq!(
                ((a.r_sym, a.r_type), a.r_addend),
                (info, b.r_addend.get(LE))
            );
            relocations += 1;
        }
    }
    assert!(relocations > 0);

    for table in [SHT_SYMTAB, SHT_DYNSYM] {
        let ours = ours.symbols(table).unwrap();
        let theirs = theirs.symbols(LE, bytes, table).unwrap();
        assert!(ours.entries.len() == theirs.len() && theirs.len() > 1);
        for (index, b) in theirs.enumerate() {
            let a = ours.entries[index.0];
            assert_eq!(ours.name(index.0), theirs.symbol_name(LE, b).ok());
            let section = theirs.symbol_section(LE, b, index).unwrap();
            assert_eq!(ours.section_of(index.0), section.map(|it| it.0 as u32));
            assert_eq!(
                (a.st_bind(), a.st_type(), a.st_value, a.st_size),
                (
                    b.st_bind(),
                    b.st_type(),
                    b.st_value.get(LE),
                    b.st_size.get(LE)
                )
            );
        }
    }
}

#[test]
fn a_count_or_index_too_large_for_the_header_is_read_from_the_first_section() {
    let mut bytes = this_program();
    let mut file = File::parse(&bytes).unwrap();
    let (count, names, at) = (
        file.sections.len(),
        file.header.e_shstrndx,
        file.header.e_shoff,
    );
    (file.sections[0].sh_size, file.sections[0].sh_link) = (count as u64, names.into());
    (file.header.e_shnum, file.header.e_shstrndx) = (0, SHN_XINDEX);
    let (header, first) = (
        Header::write_table(&[file.header]),
        Section::write_table(&file.sections[..1]),
    );
    bytes[..Header::SIZE].copy_from_slice(&header);
    bytes[at as usize..][..Section::SIZE].copy_from_slice(&first);

    let file = File::parse(&bytes).unwrap();
    assert_eq!(file.sections.len(), count);
    assert_eq!(
        file.name(&file.sections[usize::from(names)]).unwrap(),
        b".shstrtab"
    );
}

#[test]
fn a_symbol_finds_its_section_among_the_extended_indices() {
    let at = |st_shndx| Symbol {
        st_shndx,
        ..Symbol::default()
    };
    let symbols = Symbols {
        entries: vec![
            at(SHN_UNDEF),
            at(7),
            at(SHN_XINDEX),
            at(SHN_ABS),
            at(SHN_XINDEX),
        ],
        names: b"",
        extended_indices: [0, 0, 70_000, 0].map(|value| Word { value }).to_vec(),
    };
    let sections = [0, 1, 2, 3, 4, 5].map(|index| symbols.section_of(index));
    assert_eq!(sections, [None, Some(7), Some(70_000), None, None, None]);
}

#[test]
fn other_kinds_of_file_and_impossible_sizes_are_errors() {
    let good = this_program();
    let header = File::parse(&good).unwrap().header;
    for (bad, cause) in [
        (
            Header {
                ei_mag: 0,
                ..header
            },
            "no ELF header",
        ),
        (
            Header {
                ei_class: 1,
                ..header
            },
            "32-bit",
        ),
        (
            Header {
                ei_data: 2,
                ..header
            },
            "big-endian",
        ),
        (
            Header {
                e_shentsize: 40,
                ..header
            },
            "another size",
        ),
        (
            Header {
                e_shoff: u64::MAX,
                ..header
            },
            "past the end",
        ),
        (
            Header {
                e_shnum: u16::MAX,
                ..header
            },
            "past the end",
        ),
    ] {
        let mut bytes = good.clone();
        bytes[..Header::SIZE].copy_from_slice(&Header::write_table(&[bad]));
        let error = File::parse(&bytes).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
        let may_be_intact = ["no ELF header", "32-bit", "big-endian"].contains(&cause);
        assert_eq!(error.contains("damaged"), !may_be_intact, "{error}");
    }
    let file = File::parse(&good).unwrap();
    let section = Section {
        sh_type: SHT_RELA,
        sh_offset: 1,
        ..Section::default()
    };
    for sh_size in [u64::MAX, Relocation::SIZE as u64 + 1] {
        assert!(file.relocations(&Section { sh_size, ..section }).is_err());
    }
}
