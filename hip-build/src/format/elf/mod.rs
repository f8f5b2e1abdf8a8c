//! Small jobs on 64-bit little-endian ELF files, done without starting `objcopy` or an assembler.

mod edit;
mod relocations;
mod write;

pub use edit::Object;
use hip_toolchain::{Error, ErrorKind};
use object::LittleEndian;
use object::elf::FileHeader64;
pub use relocations::sort_addresses;
pub use write::{Binding, NewObject};

type Header = FileHeader64<LittleEndian>;
const LE: LittleEndian = LittleEndian;

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Format,
        format!("not a usable 64-bit ELF object: {cause}"),
    )
}

/// Appends a name to a string table and gives its offset.
fn intern(table: &mut Vec<u8>, name: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend_from_slice(name.as_bytes());
    table.push(0);
    offset
}

/// Appends `data` to a file at the given alignment and gives its offset.
fn place(file: &mut Vec<u8>, data: &[u8], alignment: usize) -> u64 {
    let offset = file.len().next_multiple_of(alignment);
    file.extend_from_slice(&vec![0; offset - file.len()]);
    file.extend_from_slice(data);
    offset as u64
}

#[cfg(test)]
mod tests {
    use object::elf;

    use super::*;

    #[test]
    fn a_written_object_reads_back_and_takes_edits() {
        let mut new = NewObject::new(elf::EM_X86_64);
        let data = new.section("table", elf::SHF_ALLOC, 8, b"12345678");
        new.define("here", data, Binding::Strong);
        new.require("there");
        let bytes = new.finish();

        let mut object = Object::parse(&bytes).unwrap();
        assert_eq!(object.defined(), ["here"]);
        assert_eq!(object.undefined(), ["there"]);
        assert_eq!(object.section_data("table"), Some(&b"12345678"[..]));
        object.rename("there", "elsewhere");
        object.rename_and_retain_section("table", "kept");
        object.define_marker("a name with spaces");

        let bytes = object.finish();
        let object = Object::parse(&bytes).unwrap();
        assert_eq!(object.defined(), ["here", "a name with spaces"]);
        assert_eq!(object.undefined(), ["elsewhere"]);
        assert_eq!(object.section_data("kept"), Some(&b"12345678"[..]));
    }

    #[test]
    fn a_cut_object_is_an_error() {
        let bytes = NewObject::new(elf::EM_AARCH64).finish();
        assert!((0..bytes.len()).all(|length| Object::parse(&bytes[..length]).is_err()));
    }
}
