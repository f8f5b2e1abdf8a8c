//! The dynamic section of an ELF file.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::read::{ReadCache, ReadRef};

/// How a program or shared library is tied to others.
#[derive(Debug, Default)]
pub struct Dynamic {
    pub machine: u16,
    pub soname: Option<String>,
    pub needed: Vec<String>,
}

/// Reads just the dynamic section of a file, or gives `None` if it is not ELF.
pub fn read(path: &camino::Utf8Path) -> Option<Dynamic> {
    read_dynamic(&ReadCache::new(std::fs::File::open(path).ok()?))
}

fn read_dynamic<'a>(data: impl ReadRef<'a>) -> Option<Dynamic> {
    let header = FileHeader64::<LE>::parse(data).ok()?;
    let sections = header.sections(LE, data).ok()?;
    let mut found = Dynamic {
        machine: header.e_machine(LE),
        ..Dynamic::default()
    };
    if let Some((entries, names)) = sections.dynamic(LE, data).ok()? {
        let names = sections.strings(LE, data, names).ok()?;
        for entry in entries {
            let name =
                || Some(String::from_utf8_lossy(names.get(entry.val32(LE)?).ok()?).into_owned());
            match entry.tag32(LE) {
                Some(elf::DT_NEEDED) => found.needed.extend(name()),
                Some(elf::DT_SONAME) => found.soname = name(),
                _ => {}
            }
        }
    }
    Some(found)
}
