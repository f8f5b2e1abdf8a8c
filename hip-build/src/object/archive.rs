//! Static libraries in the GNU format, with a symbol index and no times or owners.

use std::io::{self, Write};

use hip_toolchain::{Error, ErrorKind, Result};
use object::read::archive::ArchiveFile;

use super::elf::Object;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;

/// A file in an archive.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// The members of an archive, or `None` if `bytes` are something else.
pub fn read(bytes: &[u8]) -> Result<Option<Vec<Member>>> {
    let damaged = |cause| Error::new(ErrorKind::Format, format!("damaged archive: {cause}"));
    if bytes.starts_with(b"!<thin>\n") {
        let error = Error::new(ErrorKind::Unsupported, "a thin archive holds no objects");
        return Err(error.help("make it without `ar`'s `T` flag, or name its objects one by one"));
    }
    if !bytes.starts_with(MAGIC) {
        return Ok(None);
    }
    let members = ArchiveFile::parse(bytes).map_err(damaged)?.members();
    let members = members.map(|member| {
        let member = member.map_err(damaged)?;
        Ok(Member {
            name: String::from_utf8_lossy(member.name()).into_owned(),
            bytes: member.data(bytes).map_err(damaged)?.to_vec(),
        })
    });
    members.collect::<Result<_>>().map(Some)
}

/// Writes an archive. A member that is no ELF object adds nothing to the index.
pub fn write(members: &[Member], out: &mut impl Write) -> io::Result<()> {
    let mut long_names = String::new();
    let mut name_offsets = Vec::new();
    let mut symbol_names = Vec::new();
    let mut symbol_counts = Vec::new();
    for member in members {
        name_offsets.push(long_names.len());
        long_names.push_str(&member.name);
        long_names.push_str("/\n");
        let object = Object::parse(&member.bytes).ok();
        let symbols = object.as_ref().map(Object::defined).unwrap_or_default();
        symbol_counts.push(symbols.len());
        for symbol in symbols {
            symbol_names.extend_from_slice(symbol.as_bytes());
            symbol_names.push(0);
        }
    }

    let symbol_count: usize = symbol_counts.iter().sum();
    let index_size = 4 + 4 * symbol_count + symbol_names.len();
    let mut offset = MAGIC.len() + stored_size(index_size) + stored_size(long_names.len());
    let mut index = big_endian(symbol_count)?.to_vec();
    for (member, &count) in members.iter().zip(&symbol_counts) {
        index.extend_from_slice(&big_endian(offset)?.repeat(count));
        offset += stored_size(member.bytes.len());
    }
    index.extend_from_slice(&symbol_names);

    out.write_all(MAGIC)?;
    write_member(out, "/", &index)?;
    write_member(out, "//", long_names.as_bytes())?;
    for (member, name_offset) in members.iter().zip(name_offsets) {
        write_member(out, &format!("/{name_offset}"), &member.bytes)?;
    }
    Ok(())
}

fn write_member(out: &mut impl Write, name: &str, data: &[u8]) -> io::Result<()> {
    const TIME_OWNER_GROUP_MODE: &str = "0           0     0     644     ";
    writeln!(out, "{name:<16}{TIME_OWNER_GROUP_MODE}{:<10}`", data.len())?;
    out.write_all(data)?;
    out.write_all(&b"\n"[..data.len() % 2])
}

fn stored_size(data_size: usize) -> usize {
    HEADER_SIZE + data_size.next_multiple_of(2)
}

fn big_endian(number: usize) -> io::Result<[u8; 4]> {
    let number = u32::try_from(number).map_err(|_| io::Error::other("it would pass 4 GiB"))?;
    Ok(number.to_be_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::elf::{Binding, NewObject};

    #[test]
    fn members_and_their_index_read_back() {
        let mut object = NewObject::new(object::elf::EM_X86_64);
        let section = object.section(".data", 0, 1, b"x");
        object.define("answer", section, Binding::Weak);
        let members = [
            ("odd.txt", b"abc".to_vec()),
            ("a long name with spaces.o", object.finish()),
        ]
        .map(|(name, bytes)| Member {
            name: name.to_owned(),
            bytes,
        });
        let mut bytes = Vec::new();
        write(&members, &mut bytes).unwrap();

        let back = read(&bytes).unwrap().unwrap();
        assert_eq!(
            (back[0].name.as_str(), &back[0].bytes[..]),
            ("odd.txt", &b"abc"[..])
        );
        assert_eq!(back[1].bytes, members[1].bytes);
        let archive = ArchiveFile::parse(&*bytes).unwrap();
        let symbol = archive.symbols().unwrap().unwrap().next().unwrap().unwrap();
        assert_eq!(symbol.name(), b"answer");
        assert_eq!(
            archive.member(symbol.offset()).unwrap().name(),
            members[1].name.as_bytes()
        );
    }
}
