//! Finds the bundles in a file by section names and stated sizes. It never searches for a magic
//! string, which a payload could also contain.

use hip_toolchain::format::fields::damaged;
use hip_toolchain::format::{bitcode, bundle, rdc_object};
use hip_toolchain::{Error, ErrorKind, Result};
use object::read::archive::ArchiveFile;

use super::model::{Binary, Bundle, Form, HostFile, Kind, offset_in};
use super::{compressed, fatbin, kpack};
use crate::binary::code::header;
use crate::binary::elf::{Elf, is_elf};
use crate::binary::limits::{
    ExpansionBudget, MAX_ARCHIVE_DEPTH, MAX_BUNDLES, MAX_MEMBER_NAME_BYTES, check_sharing,
};
use crate::binary::names;

/// The section of a host file that holds its linked AMD code.
pub const BUNDLE_SECTION: &[u8] = b".hip_fatbin";

impl<'a> Binary<'a> {
    /// Finds the GPU code in a file. For a host file without any, the list of bundles is empty.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut walk = Walk {
            found: Binary {
                bytes,
                kind: Kind::Object,
                bundles: Vec::new(),
                hosts: Vec::new(),
                kpack: Vec::new(),
            },
            expansion: ExpansionBudget::of_file(bytes.len()),
            members: Vec::new(),
        };
        walk.found.kind = walk.any(bytes)?.ok_or_else(|| unknown_format(bytes))?;
        Ok(walk.found)
    }
}

struct Walk<'a> {
    found: Binary<'a>,
    expansion: ExpansionBudget,
    /// The names of the nested archive members being read, outermost first.
    members: Vec<&'a str>,
}

impl<'a> Walk<'a> {
    /// Reads a file or an archive member, and returns its kind, or `None` for an unknown format.
    fn any(&mut self, bytes: &'a [u8]) -> Result<Option<Kind>> {
        let kind = if is_elf(bytes) {
            self.elf(bytes)?
        } else if bytes.starts_with(&object::archive::MAGIC) {
            self.archive(bytes)?;
            Kind::Archive
        } else if bytes.starts_with(bundle::MAGIC) || bytes.starts_with(bundle::COMPRESSED_MAGIC) {
            self.run_of_bundles(bytes, Self::offload_bundle)?;
            Kind::Bundle
        } else if bytes.starts_with(fatbin::MAGIC) {
            self.run_of_bundles(bytes, |walk, bytes| walk.fatbin(bytes, false))?;
            Kind::Fatbin
        } else if bytes.starts_with(kpack::ARCHIVE_MAGIC) {
            self.found.kpack.push(kpack::read_archive(bytes)?);
            Kind::KpackArchive
        } else {
            return Ok(None);
        };
        Ok(Some(kind))
    }

    fn archive(&mut self, bytes: &'a [u8]) -> Result<()> {
        let bad_archive = |cause| damaged(format!("the archive is not sound: {cause}"));
        for member in ArchiveFile::parse(bytes).map_err(bad_archive)?.members() {
            let member = member.map_err(bad_archive)?;
            self.member(member.name(), member.data(bytes).map_err(bad_archive)?)?;
        }
        Ok(())
    }

    fn member(&mut self, name: &'a [u8], bytes: &'a [u8]) -> Result<()> {
        if self.members.len() == MAX_ARCHIVE_DEPTH || name.len() > MAX_MEMBER_NAME_BYTES {
            return Err(damaged(format!(
                "an archive member is over the limit of {MAX_ARCHIVE_DEPTH} levels, \
                 or its name over that of {MAX_MEMBER_NAME_BYTES} bytes"
            )));
        }
        let name = names::printable(name)?;
        self.members.push(name);
        let result = self.any(bytes).map_err(|error| error.within(name));
        self.members.pop();
        result.map(drop)
    }

    fn elf(&mut self, bytes: &'a [u8]) -> Result<Kind> {
        let elf = Elf::parse(bytes)?;
        if elf.sections.is_empty() {
            let message = "the ELF file has no section table, so its GPU code cannot be found";
            let error = Error::new(ErrorKind::Unsupported, message);
            return Err(error.help("use the file from before `sstrip` or an executable packer"));
        }
        if let Some(arch) = header::arch(&elf)? {
            self.add(bytes, Form::Bare(arch))?;
            return Ok(Kind::CodeObject);
        }
        let member = self.member_path();
        self.found.hosts.push(HostFile { member, bytes });
        self.host_sections(&elf)?;
        Ok(match (elf.is_relocatable(), elf.is_program()) {
            (true, _) => Kind::Object,
            (false, true) => Kind::Executable,
            (false, false) => Kind::SharedLibrary,
        })
    }

    fn host_sections(&mut self, elf: &Elf<'a>) -> Result<()> {
        let mut images = Vec::new();
        for section in &elf.sections {
            let bytes = section.bytes;
            match section.name {
                BUNDLE_SECTION => self.run_of_bundles(bytes, Self::offload_bundle)?,
                b".nv_fatbin" | b"__nv_relfatbin" => {
                    let relocatable = section.name == b"__nv_relfatbin";
                    self.run_of_bundles(bytes, |walk, bytes| walk.fatbin(bytes, relocatable))?;
                }
                kpack::SECTION => self.found.kpack.push(kpack::read_reference(bytes)?),
                name if rdc_object::is_device_section(name) => {
                    images.append(&mut rdc_object::images_in_section(name, bytes)?);
                }
                _ => {}
            }
        }
        // In an rlib, rustc wraps a whole-archive static library in an object of this one section.
        let wrapped = elf.named(b".bundled_lib").next().map(|s| s.bytes);
        if let Some(library) = wrapped.filter(|bytes| bytes.starts_with(&object::archive::MAGIC)) {
            self.archive(library)?;
        }
        if images.is_empty() {
            return Ok(());
        }
        check_sharing(images.iter().map(|i| i.bytes), elf.bytes, "device images")?;
        self.add(elf.bytes, Form::Rdc(images))
    }

    /// Reads bundles that a linker has concatenated with zero padding. `read` returns each one's
    /// size.
    fn run_of_bundles(
        &mut self,
        mut rest: &'a [u8],
        read: impl Fn(&mut Self, &'a [u8]) -> Result<usize>,
    ) -> Result<()> {
        loop {
            rest = after_padding(rest);
            if rest.is_empty() {
                return Ok(());
            }
            let (index, offset) = (self.found.bundles.len(), offset_in(self.found.bytes, rest));
            let size = read(self, rest)
                .map_err(|error| error.within(format!("bundle {index} at offset {offset}")))?;
            rest = &rest[size..];
        }
    }

    fn offload_bundle(&mut self, bytes: &'a [u8]) -> Result<usize> {
        let (size, form) = if bytes.starts_with(bundle::COMPRESSED_MAGIC) {
            let header = bundle::compressed_header(bytes)?;
            self.expansion.spend(header.raw_size)?;
            let size = compressed::stored_size(&header, bytes)?;
            (size, Form::Compressed(header))
        } else {
            (bundle::read(bytes)?.size, Form::Plain)
        };
        self.add(&bytes[..size], form)?;
        Ok(size)
    }

    fn fatbin(&mut self, bytes: &'a [u8], relocatable: bool) -> Result<usize> {
        let fatbin = fatbin::read(bytes)?;
        for image in &fatbin.images {
            self.expansion.spend(image.expanded_size())?;
        }
        self.add(&bytes[..fatbin.size], Form::Fatbin { relocatable })?;
        Ok(fatbin.size)
    }

    fn add(&mut self, bytes: &'a [u8], form: Form<'a>) -> Result<()> {
        let index = self.found.bundles.len();
        if index == MAX_BUNDLES {
            return Err(damaged(format!("over the limit of {MAX_BUNDLES} bundles")));
        }
        self.found.bundles.push(Bundle {
            index,
            member: self.member_path(),
            offset: offset_in(self.found.bytes, bytes),
            bytes,
            form,
        });
        Ok(())
    }

    fn member_path(&self) -> Option<String> {
        (!self.members.is_empty()).then(|| self.members.join("/"))
    }
}

/// Skips zero padding in blocks, since a library from `lipo thin` can have a gigabyte of it.
fn after_padding(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.strip_prefix(&[0; 256]) {
        bytes = rest;
    }
    &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
}

fn unknown_format(bytes: &[u8]) -> Error {
    const READABLE: &str = "name an ELF program, library or object, an archive or rlib, \
                            an offload bundle, a fatbin or a code object";
    let (message, remedy) = match bytes {
        [] => ("the file is empty", READABLE),
        _ if bytes.starts_with(&object::archive::THIN_MAGIC) => (
            "a thin archive holds only the names of its members",
            "name those files, which `ar t` lists",
        ),
        [0x7f, b'E', b'L', b'F', ..] => ("only 64-bit little-endian ELF files are read", READABLE),
        _ if bitcode::is_bitcode(bytes) => (
            "bare LLVM bitcode is not read",
            "name the object or bundle that holds it, or use `llvm-nm`",
        ),
        [b'M', b'Z', ..] => ("Windows programs and libraries are not read", READABLE),
        _ => ("this is no format that holds GPU code", READABLE),
    };
    Error::new(ErrorKind::Format, message).help(remedy)
}
