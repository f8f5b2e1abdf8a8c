//! Sorts an array of addresses in a relocatable object, by reordering its relocations.

use hip_toolchain::Result;
use hip_toolchain::support::sort;
use object::elf::{Rela64, SHT_RELA, SHT_SYMTAB};
use object::pod::bytes_of_slice;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, SectionIndex};

use super::common::{Header, LE, damaged};

/// Sorts the elements of the variable `name` by the symbols that they point at, if it exists.
pub fn sort_addresses(object: &mut [u8], name: &str) -> Result<()> {
    if let Some((offset, relocations)) = sorted_table(object, name).map_err(damaged)? {
        let table = bytes_of_slice(&relocations);
        object[offset..][..table.len()].copy_from_slice(table);
    }
    Ok(())
}

type Table = (usize, Vec<Rela64<LittleEndian>>);

/// The file offset of the relocation table of the variable's section, and that table's new content.
fn sorted_table(object: &[u8], name: &str) -> object::Result<Option<Table>> {
    let sections = Header::parse(object)?.sections(LE, object)?;
    let symbols = sections.symbols(LE, object, SHT_SYMTAB)?;
    let Some((index, variable)) = (symbols.enumerate())
        .find(|(_, symbol)| symbols.symbol_name(LE, symbol) == Ok(name.as_bytes()))
    else {
        return Ok(None);
    };
    let variables_section = symbols.symbol_section(LE, variable, index)?;
    let Some(section) = sections.iter().find(|section| {
        section.sh_type(LE) == SHT_RELA
            && Some(SectionIndex(section.sh_info(LE) as usize)) == variables_section
    }) else {
        return Ok(None);
    };
    let start = variable.st_value.get(LE);
    let extent = start..start.saturating_add(variable.st_size.get(LE));
    let mut table: Vec<Rela64<LittleEndian>> = section.data_as_array(LE, object)?.to_vec();
    let mut elements: Vec<_> = (table.iter_mut())
        .filter(|entry| extent.contains(&entry.r_offset.get(LE)))
        .collect();
    let mut targets: Vec<_> = (elements.iter())
        .map(|entry| (entry.r_info.get(LE), entry.r_addend.get(LE)))
        .collect();
    sort(&mut targets);
    for (entry, (info, addend)) in elements.iter_mut().zip(targets) {
        entry.r_info.set(LE, info);
        entry.r_addend.set(LE, addend);
    }
    Ok(Some((section.sh_offset(LE) as usize, table)))
}

#[cfg(test)]
mod tests {
    use object::elf::{EM_X86_64, SHF_ALLOC};

    use super::*;
    use crate::object::elf::{Binding, NewObject};

    /// An object whose `array` has two addresses, with a third after it. Symbols go by their indices.
    fn object_pointing_at(symbols: [u32; 3]) -> Vec<u8> {
        let mut new = NewObject::new(EM_X86_64);
        let section = new.section(".data", SHF_ALLOC, 8, &[0; 16]);
        new.define("array", section, Binding::Strong);
        ["a", "b", "c"].iter().for_each(|name| new.require(name));
        let mut bytes = new.finish();
        // The last section is the relocation table that `require` makes. Apply it to `.data`.
        let at = bytes.len() - size_of::<object::elf::SectionHeader64<LittleEndian>>();
        let header: &mut object::elf::SectionHeader64<LittleEndian> =
            object::from_bytes_mut(&mut bytes[at..]).unwrap().0;
        header.sh_info.set(LE, section.into());
        let at = header.sh_offset(LE) as usize;
        let table: &mut [Rela64<LittleEndian>] =
            object::slice_from_bytes_mut(&mut bytes[at..], 3).unwrap().0;
        for (entry, symbol) in table.iter_mut().zip(symbols) {
            entry.set_r_info(LE, false, symbol, entry.r_type(LE, false));
        }
        bytes
    }

    #[test]
    fn only_the_variables_own_elements_are_sorted() {
        let mut bytes = object_pointing_at([4, 3, 2]);
        sort_addresses(&mut bytes, "other").unwrap();
        assert!(bytes == object_pointing_at([4, 3, 2]));
        sort_addresses(&mut bytes, "array").unwrap();
        assert!(bytes == object_pointing_at([3, 4, 2]));
    }
}
