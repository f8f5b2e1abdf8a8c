//! The dynamic section of a 64-bit little-endian ELF file.

use std::io::{Read, Seek, SeekFrom};

use camino::Utf8Path;

use super::elf::{self, DynamicEntry};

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
    let file = std::fs::File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    from_parts(&|offset, size| {
        (offset.checked_add(size)? <= length).then_some(())?;
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        (&file).seek(SeekFrom::Start(offset)).ok()?;
        (&file).read_exact(&mut bytes).ok()?;
        Some(bytes)
    })
}

/// Reads the dynamic section from a file's content. Bytes of a name that are not UTF-8 are replaced.
pub fn parse(bytes: &[u8]) -> Option<Dynamic> {
    from_parts(&|offset, size| Some(elf::part(bytes, offset, size)?.to_vec()))
}

fn from_parts(read: &dyn Fn(u64, u64) -> Option<Vec<u8>>) -> Option<Dynamic> {
    let (header, sections) = elf::read_headers(read).ok()?;
    let mut dynamic = Dynamic {
        machine: header.e_machine,
        ..Dynamic::default()
    };
    let Some(section) = sections.iter().find(|it| it.sh_type == elf::SHT_DYNAMIC) else {
        return Some(dynamic);
    };
    let strings = sections.get(section.sh_link as usize)?;
    let strings = read(strings.sh_offset, strings.sh_size)?;
    let name =
        |offset| Some(String::from_utf8_lossy(elf::string_at(&strings, offset)?).into_owned());
    for entry in &DynamicEntry::read_table(&read(section.sh_offset, section.sh_size)?) {
        match entry.d_tag {
            elf::DT_NULL => break,
            elf::DT_NEEDED => dynamic.needed.push(name(entry.d_val)?),
            elf::DT_SONAME => dynamic.soname = Some(name(entry.d_val)?),
            _ => {}
        }
    }
    Some(dynamic)
}
