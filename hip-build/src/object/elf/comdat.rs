//! Reads COMDAT groups: the inline functions, templates and vtables of which a link keeps the first.

use hip_toolchain::Result;
use object::elf::{SHF_WRITE, SHT_RELA, SHT_SYMTAB, STB_LOCAL};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, SectionIndex, SymbolIndex};

use super::common::{Header, LE, damaged};

/// The symbols of one group.
#[derive(Default)]
pub struct Comdat<'a> {
    /// Its global symbols, and the one that names the group.
    pub defines: Vec<&'a str>,
    pub refers_to: Vec<&'a str>,
    /// Of any other group, a program can have several copies.
    pub has_variable: bool,
}

pub fn comdats(object: &[u8]) -> Result<Vec<Comdat<'_>>> {
    read(object).map_err(damaged)
}

fn read(object: &[u8]) -> object::Result<Vec<Comdat<'_>>> {
    let sections = Header::parse(object)?.sections(LE, object)?;
    let symbols = sections.symbols(LE, object, SHT_SYMTAB)?;
    let mut names = Vec::new();
    for symbol in symbols.iter() {
        names.push(std::str::from_utf8(symbols.symbol_name(LE, symbol)?).unwrap_or_default());
    }
    let name = |index: u32| {
        names
            .get(index as usize)
            .copied()
            .filter(|name| !name.is_empty())
    };
    let mut comdats = Vec::new();
    let mut comdat_of = vec![None; sections.len()];
    for section in sections.iter() {
        let Some((_, members)) = section.group(LE, object)? else {
            continue;
        };
        let mut comdat = Comdat::default();
        comdat.defines.extend(name(section.sh_info(LE)));
        for index in members {
            let member = sections.section(SectionIndex(index.get(LE) as usize))?;
            // Constants with addresses in them are writable until the loader has relocated them.
            if member.sh_flags(LE) & u64::from(SHF_WRITE) != 0
                && !sections
                    .section_name(LE, member)?
                    .starts_with(b".data.rel.ro")
            {
                comdat.has_variable = true;
            }
            if member.sh_type(LE) == SHT_RELA {
                let table: &[object::elf::Rela64<LittleEndian>] =
                    member.data_as_array(LE, object)?;
                for entry in table {
                    comdat.refers_to.extend(name(entry.r_sym(LE, false)));
                }
            }
        }
        for index in members {
            comdat_of[index.get(LE) as usize] = Some(comdats.len());
        }
        comdats.push(comdat);
    }
    for (index, symbol) in symbols.iter().enumerate() {
        let section = symbols.symbol_section(LE, symbol, SymbolIndex(index))?;
        let comdat = section.and_then(|section| *comdat_of.get(section.0)?);
        if let (Some(comdat), true) = (comdat, symbol.st_bind() != STB_LOCAL) {
            comdats[comdat].defines.push(names[index]);
        }
    }
    Ok(comdats)
}
