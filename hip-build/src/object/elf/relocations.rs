//! Sorts an array of addresses in a relocatable object, by reordering its relocations.

use hip_toolchain::Result;
use hip_toolchain::format::elf::{self, File, Relocation};
use hip_toolchain::support::sort;

/// Sorts the elements of the variable `name` by the symbols that they point at, if it exists.
pub fn sort_addresses(object: &mut [u8], name: &str) -> Result<()> {
    let file = File::parse(object)?;
    let symbols = file.symbols(elf::SHT_SYMTAB)?;
    let Some(index) = symbols.find(name) else {
        return Ok(());
    };
    let Some(section) = file.sections.iter().find(|section| {
        section.sh_type == elf::SHT_RELA && Some(section.sh_info) == symbols.section_of(index)
    }) else {
        return Ok(());
    };
    let variable = symbols.entries[index];
    let extent = variable.st_value..variable.st_value.saturating_add(variable.st_size);
    let mut table = file.relocations(section)?;
    let (mut elements, mut targets) = (Vec::new(), Vec::new());
    for (index, entry) in table.iter().enumerate() {
        if extent.contains(&entry.r_offset) {
            elements.push(index);
            targets.push((entry.r_sym, entry.r_type, entry.r_addend));
        }
    }
    sort(&mut targets);
    for (rank, &index) in elements.iter().enumerate() {
        let entry = &mut table[index];
        (entry.r_sym, entry.r_type, entry.r_addend) = targets[rank];
    }
    let (start, table) = (section.sh_offset as usize, Relocation::write_table(&table));
    if !table.is_empty() {
        object[start..][..table.len()].copy_from_slice(&table);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hip_toolchain::format::elf::{EM_X86_64, SHF_ALLOC};
    use object::LittleEndian as LE;
    use object::elf::Rela64;
    use object::read::elf::SectionHeader;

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
        let at = bytes.len() - size_of::<object::elf::SectionHeader64<LE>>();
        let header: &mut object::elf::SectionHeader64<LE> =
            object::from_bytes_mut(&mut bytes[at..]).unwrap().0;
        header.sh_info.set(LE, section.into());
        let at = header.sh_offset(LE) as usize;
        let table: &mut [Rela64<LE>] = object::slice_from_bytes_mut(&mut bytes[at..], 3).unwrap().0;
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
