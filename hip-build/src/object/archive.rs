//! Reads static libraries, and writes them in the GNU format, with a symbol index and no times or
//! owners.

use std::io::{self, Write};

use hip_toolchain::format::fields::{Fields, damaged};
use hip_toolchain::{Error, ErrorKind, Result};

use super::elf::Object;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;
/// Members that are no objects: the forms of BSD's symbol index, and `ar --record-libdeps`'s list.
const TABLES: [&[u8]; 5] = [
    b"__.SYMDEF",
    b"__.SYMDEF SORTED",
    b"__.SYMDEF_64",
    b"__.SYMDEF_64 SORTED",
    b"__.LIBDEP",
];

/// A file in an archive.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// The members of an archive, or `None` if `bytes` are something else.
pub fn read(bytes: &[u8]) -> Result<Option<Vec<Member>>> {
    if bytes.starts_with(b"!<thin>\n") {
        let error = Error::new(ErrorKind::Unsupported, "a thin archive holds no objects");
        return Err(error.help("make it without `ar`'s `T` flag, or name its objects one by one"));
    }
    if !bytes.starts_with(MAGIC) {
        return Ok(None);
    }
    let mut fields = Fields::at(bytes, MAGIC.len() as u64, "an archive member")?;
    let (mut members, mut long_names) = (Vec::new(), &b""[..]);
    while fields.position() < bytes.len() {
        let (name, size) = read_header(fields.bytes(HEADER_SIZE as u64)?)
            .ok_or_else(|| damaged("damaged archive: a member has no header"))?;
        let data = fields.bytes(size as u64)?;
        // Members start at even offsets, and some writers leave out the last one's padding.
        if size % 2 == 1 && fields.position() < bytes.len() {
            fields.bytes(1)?;
        }
        match name {
            b"//" => long_names = data,
            b"/" | b"/SYM64/" => {}
            _ => {
                let (name, data) = resolve_name(name, data, long_names)
                    .ok_or_else(|| damaged("damaged archive: a member has no name"))?;
                if !TABLES.contains(&name) {
                    members.push(Member {
                        name: String::from_utf8_lossy(name).into_owned(),
                        bytes: data.to_vec(),
                    });
                }
            }
        }
    }
    Ok(Some(members))
}

/// Returns `ar_name` and `ar_size`.
fn read_header(header: &[u8]) -> Option<(&[u8], usize)> {
    let (name, size) = (&header[..16], header[48..].strip_suffix(b"`\n")?);
    Some((name.trim_ascii_end(), decimal(size)?))
}

/// Returns a member's name and content. For a long name, GNU's `/N` is an offset into `long_names`,
/// and BSD's `#1/N` says how much of `data` is the name.
fn resolve_name<'a>(
    name: &'a [u8],
    data: &'a [u8],
    long_names: &'a [u8],
) -> Option<(&'a [u8], &'a [u8])> {
    let up_to_its_end = |name: &'a [u8]| name.split(|byte| matches!(byte, b'\n' | 0)).next();
    let (name, data) = match name {
        [b'/', b'0'..=b'9', ..] => (
            up_to_its_end(long_names.get(decimal(&name[1..])?..)?)?,
            data,
        ),
        [b'#', b'1', b'/', b'0'..=b'9', ..] => {
            let (name, data) = data.split_at_checked(decimal(&name[3..])?)?;
            (up_to_its_end(name)?, data)
        }
        _ => (name, data),
    };
    Some((name.strip_suffix(b"/").unwrap_or(name), data))
}

fn decimal(field: &[u8]) -> Option<usize> {
    std::str::from_utf8(field.trim_ascii_end())
        .ok()?
        .parse()
        .ok()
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
    use object::read::archive::ArchiveFile;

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

    fn archive(members: &[(&str, &str)]) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        for (name, data) in members {
            write_member(&mut bytes, name, data.as_bytes()).unwrap();
        }
        bytes
    }

    #[test]
    fn names_are_read_in_every_form_and_a_table_is_no_member() {
        let names = "first long name.o/\nsub/second.o/\n";
        let gnu = [
            ("/SYM64/", "i"),
            ("//", names),
            ("/19", "a"),
            ("/0", "bb"),
            ("#1/", "c"),
        ];
        let bsd = [
            ("#1/12", "__.SYMDEF\0\0\0i"),
            ("#1/8", "b c.o\0\0\0a"),
            ("short.o", "b"),
        ];
        let coff = [("//", "a long name.o\0next.o\0"), ("/0", "a")];
        let unusual = [
            ("__.LIBDEP/", "-lm"),
            ("__.SYMDEF_x.o/", "a"),
            ("/tmp/b.o/", "b"),
        ];
        for (members, expected) in [
            (&coff[..], "a long name.o=a "),
            (&unusual[..], "__.SYMDEF_x.o=a /tmp/b.o=b "),
            (&gnu[..], "sub/second.o=a first long name.o=bb #1=c "),
            (&bsd[..], "b c.o=a short.o=b "),
            (&[], ""),
        ] {
            let bytes = archive(members);
            for bytes in [&bytes[..], &bytes[..bytes.len() - members.len().min(1)]] {
                let members = read(bytes).unwrap().unwrap();
                let show = |it: &Member| format!("{}={} ", it.name, it.bytes.escape_ascii());
                assert_eq!(members.iter().map(show).collect::<String>(), expected);
            }
        }
    }

    #[test]
    fn a_cut_archive_or_a_name_that_leads_nowhere_is_an_error() {
        let bytes = archive(&[("a.o/", "ab")]);
        assert!((MAGIC.len() + 1..bytes.len()).all(|length| read(&bytes[..length]).is_err()));
        for name in ["/1", "/0x", "#1/3"] {
            assert!(read(&archive(&[(name, "ab")])).is_err(), "{name}");
        }
    }
}
