//! 64-bit little-endian relocatable ELF objects.

mod comdat;
mod common;
mod edit;
mod read;
mod relocations;
mod write;

pub use comdat::{Comdat, comdats};
pub use edit::Object;
pub use read::{Extent, Reader};
pub use relocations::sort_addresses;
pub use write::{Binding, NewObject};

#[cfg(test)]
mod tests {
    use hip_toolchain::format::elf;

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
