//! A file, its bundles and their entries.

use std::borrow::Cow;
use std::fmt;

use hip_toolchain::Result;
use hip_toolchain::format::bundle::{self, CompressedHeader};
use hip_toolchain::format::rdc_object::DeviceImage;
use serde::Serialize;

use super::{compressed, fatbin, kpack};
use crate::binary::code::Code;
use crate::binary::limits;

/// All the GPU code in one file.
#[derive(Debug)]
pub struct Binary<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// What kind of file it is.
    pub kind: Kind,
    /// Its bundles, in the order in which they were found.
    pub bundles: Vec<Bundle<'a>>,
    /// The host's ELF files: the file itself, or the members of an archive.
    pub hosts: Vec<HostFile<'a>>,
    /// Code that kpack has moved out of a program, or into this file.
    pub kpack: Vec<kpack::Kpack>,
}

/// The kinds of file that can hold GPU code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A linked program.
    Executable,
    /// A shared library.
    SharedLibrary,
    /// A host object.
    Object,
    /// A static library or an rlib.
    Archive,
    /// One or more offload bundles and nothing else.
    Bundle,
    /// One or more of NVIDIA's fatbins and nothing else.
    Fatbin,
    /// One arch's machine code and nothing else.
    CodeObject,
    /// A `.kpack` archive.
    KpackArchive,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Executable => "executable",
            Self::SharedLibrary => "shared library",
            Self::Object => "object",
            Self::Archive => "archive",
            Self::Bundle => "offload bundle",
            Self::Fatbin => "fatbin",
            Self::CodeObject => "code object",
            Self::KpackArchive => "kpack archive",
        })
    }
}

/// An ELF file of host code.
#[derive(Debug)]
pub struct HostFile<'a> {
    /// The name of the archive member, if the file is in an archive.
    pub member: Option<String>,
    /// Its bytes, a part of [`Binary::bytes`].
    pub bytes: &'a [u8],
}

/// The same device code for several archs, of which the runtime loads one.
#[derive(Debug)]
pub struct Bundle<'a> {
    /// The bundle's index in the file, from 0.
    pub index: usize,
    /// The archive member that holds it.
    pub member: Option<String>,
    /// Where it starts in the file.
    pub offset: usize,
    /// Its bytes as they are stored.
    pub bytes: &'a [u8],
    /// How it is laid out.
    pub form: Form<'a>,
}

/// How a [`Bundle`] is laid out.
#[derive(Debug)]
pub enum Form<'a> {
    /// Clang's offload bundle.
    Plain,
    /// Clang's offload bundle, compressed as a whole.
    Compressed(CompressedHeader),
    /// A single code object for this arch, which the runtime also accepts.
    Bare(String),
    /// The device sections of an object compiled with `-fgpu-rdc`.
    Rdc(Vec<DeviceImage<'a>>),
    /// NVIDIA's fatbin.
    Fatbin {
        /// Whether it is input to a device link, as `nvcc -dc` writes it.
        relocatable: bool,
    },
}

/// One arch's code in a bundle.
#[derive(Debug)]
pub struct Entry<'a> {
    /// A target ID such as `gfx90a:xnack-`, or `sm_90`, or `compute_80` for PTX.
    pub arch: String,
    /// The whole entry ID, in an offload bundle.
    pub id: Option<&'a str>,
    /// Where `bytes` are in the file, unless they are compressed there.
    pub offset: Option<usize>,
    /// The code, uncompressed.
    pub bytes: Cow<'a, [u8]>,
}

/// A bundle that has been decompressed if necessary, so that its entries can be read.
#[derive(Debug)]
pub struct OpenBundle<'a> {
    bundle: &'a Bundle<'a>,
    /// The bundle's bytes, uncompressed.
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Binary<'a> {
    /// Calls `visit` with each bundle's entries. An error names the bundle.
    pub fn for_each_bundle(
        &self,
        mut visit: impl FnMut(&Bundle<'a>, &[Entry<'_>]) -> Result<()>,
    ) -> Result<()> {
        self.bundles
            .iter()
            .try_for_each(|bundle| bundle.with_entries(|entries| visit(bundle, entries)))
    }
}

impl Bundle<'_> {
    /// Opens the bundle, which decompresses it if it is compressed.
    pub fn open(&self) -> Result<OpenBundle<'_>> {
        let bytes = match &self.form {
            Form::Compressed(header) => Cow::Owned(compressed::expand(header, self.bytes)?.raw),
            _ => Cow::Borrowed(self.bytes),
        };
        Ok(OpenBundle {
            bundle: self,
            bytes,
        })
    }

    /// Calls `visit` with the entries. An error names this bundle.
    pub fn with_entries<T>(&self, visit: impl FnOnce(&[Entry<'_>]) -> Result<T>) -> Result<T> {
        let result = self.open().and_then(|open| visit(&open.entries()?));
        result.map_err(|error| error.within(self))
    }

    /// Returns whether the code still needs a device link.
    pub fn is_relocatable(&self) -> bool {
        matches!(self.form, Form::Rdc(_) | Form::Fatbin { relocatable: true })
    }
}

impl fmt::Display for Bundle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bundle {}", self.index)?;
        self.member
            .iter()
            .try_for_each(|member| write!(f, " ({member})"))
    }
}

impl OpenBundle<'_> {
    /// Returns an offload bundle's whole table, including the entries that HIP skips. For other
    /// forms it is empty.
    pub fn table(&self) -> Result<Vec<bundle::Entry<'_>>> {
        if !matches!(self.bundle.form, Form::Plain | Form::Compressed(_)) {
            return Ok(Vec::new());
        }
        let table = bundle::read(&self.bytes)?.entries;
        limits::check_sharing(table.iter().map(|row| row.bytes), &self.bytes, "entries")?;
        Ok(table)
    }

    /// Returns the entries that hold GPU code.
    pub fn entries(&self) -> Result<Vec<Entry<'_>>> {
        let entries: Vec<_> = match &self.bundle.form {
            Form::Plain | Form::Compressed(_) => self
                .table()?
                .iter()
                .filter_map(|row| {
                    Some(self.entry(bundle::target_id(row.id)?, Some(row.id), row.bytes.into()))
                })
                .collect(),
            Form::Bare(arch) => vec![self.entry(arch, None, self.bundle.bytes.into())],
            Form::Rdc(images) => images
                .iter()
                .map(|image| self.entry(&image.target_id, None, image.bytes.into()))
                .collect(),
            Form::Fatbin { .. } => fatbin::read(self.bundle.bytes)?
                .images
                .iter()
                .map(|image| Ok(self.entry(&image.arch, None, image.expand()?)))
                .collect::<Result<_>>()?,
        };
        limits::check_archs(entries.len())?;
        Ok(entries)
    }

    /// Returns the file offset of a subslice of [`Self::bytes`], or `None` if the bundle is
    /// compressed.
    pub fn file_offset(&self, part: &[u8]) -> Option<usize> {
        let is_stored = matches!(self.bytes, Cow::Borrowed(_));
        is_stored.then(|| self.bundle.offset + offset_in(self.bundle.bytes, part))
    }

    fn entry<'e>(&self, arch: &str, id: Option<&'e str>, bytes: Cow<'e, [u8]>) -> Entry<'e> {
        Entry {
            arch: arch.to_owned(),
            id,
            offset: match bytes {
                Cow::Borrowed(part) => self.file_offset(part),
                Cow::Owned(_) => None,
            },
            bytes,
        }
    }
}

impl Entry<'_> {
    /// Calls `read` with the parsed code. An error names this entry's arch.
    pub fn with_code<T>(&self, read: impl FnOnce(&Code<'_>) -> Result<T>) -> Result<T> {
        let result = Code::parse(&self.bytes).and_then(|code| read(&code));
        result.map_err(|error| error.within(&self.arch))
    }
}

/// Returns the offset of the subslice `part` in `whole`, or 0 for an empty slice from elsewhere.
pub fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    let offset = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    if offset <= whole.len() { offset } else { 0 }
}
