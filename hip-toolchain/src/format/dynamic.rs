//! The dynamic section of a 64-bit little-endian ELF file.

use camino::Utf8Path;
use object::LittleEndian as LE;
use object::elf::{DT_NEEDED, DT_SONAME, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::read::{ReadCache, ReadRef};

/// How a program or shared library is tied to others. An object file has no such ties.
#[derive(Debug, Default)]
pub struct Dynamic {
    /// The header's `e_machine`.
    pub machine: u16,
    /// `DT_SONAME`: the name under which other files ask for this library.
    pub soname: Option<String>,
    /// `DT_NEEDED`: the libraries that it asks for.
    pub needed: Vec<String>,
}

/// Reads only the needed parts of a file. Returns `None` if it is missing, damaged or not ELF.
pub fn read(path: &Utf8Path) -> Option<Dynamic> {
    parse(&ReadCache::new(std::fs::File::open(path).ok()?))
}

/// Reads the dynamic section from a file's content. Bytes of a name that are not UTF-8 are replaced.
pub fn parse<'a>(data: impl ReadRef<'a>) -> Option<Dynamic> {
    let header = FileHeader64::<LE>::parse(data).ok()?;
    let sections = header.sections(LE, data).ok()?;
    let mut dynamic = Dynamic {
        machine: header.e_machine(LE),
        ..Dynamic::default()
    };
    let Some((entries, string_section)) = sections.dynamic(LE, data).ok()? else {
        return Some(dynamic);
    };
    let strings = sections.strings(LE, data, string_section).ok()?;
    for entry in entries {
        let name =
            || Some(String::from_utf8_lossy(strings.get(entry.val32(LE)?).ok()?).into_owned());
        match entry.tag32(LE) {
            Some(DT_NEEDED) => dynamic.needed.push(name()?),
            Some(DT_SONAME) => dynamic.soname = Some(name()?),
            _ => {}
        }
    }
    Some(dynamic)
}
