//! Reads COMDAT groups: the inline functions, templates and vtables of which a link keeps the first.

use hip_toolchain::Result;
use hip_toolchain::format::elf::{self, File};
use hip_toolchain::support::PushAll;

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
    let file = File::parse(object)?;
    let symbols = file.symbols(elf::SHT_SYMTAB)?;
    let mut names = Vec::new();
    for index in 0..symbols.entries.len() {
        let name = (symbols.name(index)).ok_or_else(|| elf::damaged("a symbol has no name"))?;
        names.push(std::str::from_utf8(name).unwrap_or_default());
    }
    let name = |index: u32| {
        names
            .get(index as usize)
            .copied()
            .filter(|name| !name.is_empty())
    };
    let mut comdats = Vec::new();
    let mut comdat_of = vec![None; file.sections.len()];
    for section in &file.sections {
        if section.sh_type != elf::SHT_GROUP {
            continue;
        }
        let words = file.words(section)?;
        let [_flags, members @ ..] = &words[..] else {
            return Err(elf::damaged("a section group is empty"));
        };
        let mut comdat = Comdat::default();
        comdat.defines.push_all(name(section.sh_info));
        for index in members {
            let member = file.section(index.value)?;
            // Constants with addresses in them are writable until the loader has relocated them.
            if member.sh_flags & elf::SHF_WRITE != 0
                && !file.name(member)?.starts_with(b".data.rel.ro")
            {
                comdat.has_variable = true;
            }
            for relocation in &file.relocations(member)? {
                comdat.refers_to.push_all(name(relocation.r_sym));
            }
            comdat_of[index.value as usize] = Some(comdats.len());
        }
        comdats.push(comdat);
    }
    for (index, symbol) in symbols.entries.iter().enumerate() {
        let section = symbols.section_of(index);
        let comdat = section.and_then(|section| *comdat_of.get(section as usize)?);
        if let (Some(comdat), false) = (comdat, symbol.is_local()) {
            comdats[comdat].defines.push(names[index]);
        }
    }
    Ok(comdats)
}
