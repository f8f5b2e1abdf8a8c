//! NVIDIA's fatbin: a chain of images, each machine code or PTX for one arch.
//!
//! NVIDIA does not document the layout. This is what nvcc 12 writes.

use std::borrow::Cow;

use hip_toolchain::Result;
use hip_toolchain::format::bundle::Method;
use hip_toolchain::format::fields::{Fields, damaged};

use super::compressed;

/// The magic number of a fatbin.
pub const MAGIC: &[u8] = &[0x50, 0xed, 0x55, 0xba];

const HEADER_BYTES: u16 = 16;
const IMAGE_HEADER_BYTES: u32 = 64;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const KIND_LTO: u16 = 8;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ARCH_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY_SPECIFIC: u64 = 0x20_0000;

/// One fatbin.
#[derive(Debug)]
pub struct Fatbin<'a> {
    /// Its images of known kinds. After a device link of PTX alone there are none.
    pub images: Vec<Image<'a>>,
    /// The fatbin's size, including its header.
    pub size: usize,
}

/// One arch's code in a fatbin.
#[derive(Debug)]
pub struct Image<'a> {
    /// `sm_90` for machine code, `compute_90` for PTX, or `lto_90` for input to link-time optimisation.
    pub arch: String,
    stored: &'a [u8],
    flags: u64,
    raw_size: u64,
}

/// Reads the fatbin at the start of `bytes`. Any bytes after it are ignored.
pub fn read(bytes: &[u8]) -> Result<Fatbin<'_>> {
    let mut fields = Fields::new(bytes, "the fatbin");
    let (magic, _version, header_size) = (fields.bytes(4)?, fields.u16()?, fields.u16()?);
    if magic != MAGIC || header_size < HEADER_BYTES {
        return Err(damaged("this is not a fatbin"));
    }
    let size = fields.u64()?;
    fields.bytes((header_size - HEADER_BYTES).into())?;
    let body = fields.bytes(size)?;
    let mut chain = Fields::new(body, "an image of the fatbin");
    let mut images = Vec::new();
    while chain.position() < body.len() {
        images.extend(read_image(&mut chain)?);
    }
    let size = fields.position();
    Ok(Fatbin { images, size })
}

fn read_image<'a>(fields: &mut Fields<'a, '_>) -> Result<Option<Image<'a>>> {
    let (kind, _version, header_size) = (fields.u16()?, fields.u16()?, fields.u32()?);
    let (padded_size, compressed_size) = (fields.u64()?, fields.u32()?);
    let (_options, _code_version, number) = (fields.u32()?, fields.u32()?, fields.u32()?);
    let (_name, flags, _reserved) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let raw_size = fields.u64()?;
    let rest_of_header = header_size.checked_sub(IMAGE_HEADER_BYTES);
    let rest_of_header = rest_of_header.ok_or_else(|| damaged("an image's header is too short"))?;
    fields.bytes(rest_of_header.into())?;
    let mut stored = fields.bytes(padded_size)?;

    let prefix = match kind {
        KIND_PTX => "compute",
        KIND_CUBIN => "sm",
        KIND_LTO => "lto",
        _ => return Ok(None),
    };
    let suffix = match flags {
        _ if flags & FLAG_ARCH_SPECIFIC != 0 => "a",
        _ if flags & FLAG_FAMILY_SPECIFIC != 0 => "f",
        _ => "",
    };
    // LTO images use an encoding that we do not know. No GPU loads them, so they are left as
    // stored.
    let flags = if kind == KIND_LTO { 0 } else { flags };
    if flags & (FLAG_LZ4 | FLAG_ZSTD) != 0 {
        stored = Fields::new(stored, "a compressed image").bytes(compressed_size.into())?;
    }
    Ok(Some(Image {
        arch: format!("{prefix}_{number}{suffix}"),
        stored,
        flags,
        raw_size,
    }))
}

impl<'a> Image<'a> {
    /// Returns the number of bytes that [`Self::expand`] would allocate.
    pub fn expanded_size(&self) -> u64 {
        match self.flags & (FLAG_LZ4 | FLAG_ZSTD) {
            0 => 0,
            _ => self.raw_size,
        }
    }

    /// Returns the code, decompressed. The caller must have checked [`Self::expanded_size`] against
    /// the limits.
    pub fn expand(&self) -> Result<Cow<'a, [u8]>> {
        Ok(if self.flags & FLAG_LZ4 != 0 {
            compressed::expand_lz4(self.stored, self.raw_size)?.into()
        } else if self.flags & FLAG_ZSTD != 0 {
            let expanded = compressed::expand_stream(Method::Zstd, self.stored, self.raw_size)?;
            expanded.raw.into()
        } else {
            self.stored.into()
        })
    }
}
