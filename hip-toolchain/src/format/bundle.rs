//! Clang's offload bundle: a table of entry IDs, then one code object for each arch.

use super::fields::{Fields, damaged};
use crate::error::Result;

/// The magic string of an uncompressed bundle.
pub const MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The magic string of a compressed bundle.
pub const COMPRESSED_MAGIC: &[u8; 4] = b"CCOB";

/// The alignment of each code object within a bundle.
pub const ALIGNMENT: usize = 4096;

/// The HIP runtime reads only this many bytes of a bundle's table, and misses any entry beyond
/// them.
pub const MAX_TABLE_BYTES: usize = 4096;

/// Limits for reading. ROCm's own libraries have about 30 entries, with IDs of about 50 bytes.
const MAX_ENTRIES: u64 = 4096;
const MAX_ID_BYTES: u64 = 1024;

/// The ID of the host's empty entry. Clang writes this triple whatever the real host is, and newer
/// versions of `clang-offload-bundler` require all four of its fields.
const HOST_ID: &str = "host-x86_64-unknown-linux-gnu-";

/// The target ID of SPIR-V, which has a triple of its own.
pub const SPIRV: &str = "amdgcnspirv";

/// Where `only_archs` leaves a file out, the code object has a variable for each of the file's
/// kernels and variables, with this after its name. That tells an intended gap from a mistake.
pub const LEFT_OUT_SUFFIX: &str = ".left_out";

/// For the same purpose, a file that nvcc compiles for fewer archs gets a variable of this name.
pub const LIMITED_FILE_MARKER: &str = "hip_build_only_archs";

/// An uncompressed bundle.
#[derive(Clone, Debug)]
pub struct Bundle<'a> {
    /// The entries in table order, including the host's.
    pub entries: Vec<Entry<'a>>,
    /// The bundle's size. The format does not store it: it is the end of the table or of the last
    /// payload.
    pub size: usize,
}

/// One row of a bundle's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a`. [`target_id`] takes it apart.
    pub id: &'a str,
    /// Where the payload starts, counted from the magic.
    pub offset: usize,
    /// The payload.
    pub bytes: &'a [u8],
}

/// Writes a bundle of code objects, given with their target IDs, in that order.
pub fn write(code_objects: &[(&str, &[u8])]) -> Vec<u8> {
    let mut entries: Vec<(String, &[u8])> = vec![(HOST_ID.to_owned(), &[])];
    for (target_id, bytes) in code_objects {
        entries.push((entry_id(target_id), bytes));
    }
    write_entries(&entries, ALIGNMENT)
}

/// Writes a bundle of payloads, given with their full entry IDs, each at a multiple of `alignment`.
pub fn write_entries<Id: AsRef<str>>(entries: &[(Id, &[u8])], alignment: usize) -> Vec<u8> {
    let mut end = table_size_of(entries.iter().map(|(id, _)| id.as_ref().len()));
    let mut table = MAGIC.to_vec();
    table.extend_from_slice(&(entries.len() as u64).to_le_bytes());
    let mut offsets = Vec::new();
    for (id, bytes) in entries {
        let offset = end.next_multiple_of(alignment);
        for field in [offset, bytes.len(), id.as_ref().len()] {
            table.extend_from_slice(&(field as u64).to_le_bytes());
        }
        table.extend_from_slice(id.as_ref().as_bytes());
        offsets.push(offset);
        end = offset + bytes.len();
    }
    // The allocator zeroes the padding. `resize` would write it byte by byte in an unoptimised
    // build.
    let mut bundle = vec![0; end];
    bundle[..table.len()].copy_from_slice(&table);
    for (offset, (_, bytes)) in offsets.into_iter().zip(entries) {
        bundle[offset..offset + bytes.len()].copy_from_slice(bytes);
    }
    bundle
}

/// Returns the size of the table that [`write()`] makes, to compare with [`MAX_TABLE_BYTES`].
pub fn table_size(target_ids: &[&str]) -> usize {
    let id_lengths = target_ids.iter().map(|id| entry_id(id).len());
    table_size_of(id_lengths.chain([HOST_ID.len()]))
}

/// Returns the size of a table whose entry IDs have these lengths.
pub fn table_size_of(id_lengths: impl Iterator<Item = usize>) -> usize {
    MAGIC.len() + 8 + id_lengths.map(|length| 3 * 8 + length).sum::<usize>()
}

/// Reads the bundle at the start of `bytes`. Any bytes after it are ignored.
pub fn read(bytes: &[u8]) -> Result<Bundle<'_>> {
    let mut fields = Fields::new(bytes, "the bundle's table");
    if fields.bytes(MAGIC.len() as u64)? != MAGIC {
        return Err(damaged("this is not an uncompressed offload bundle"));
    }
    let count = at_most(fields.u64()?, MAX_ENTRIES, "entries")?;
    let mut entries = Vec::new();
    for _ in 0..count {
        let (offset, size) = (fields.u64()?, fields.u64()?);
        let id_length = at_most(fields.u64()?, MAX_ID_BYTES, "bytes in one entry ID")?;
        let id = match std::str::from_utf8(fields.bytes(id_length)?) {
            Ok(id) if !id.contains(char::is_control) => id,
            _ => return Err(damaged("an entry ID of the bundle is not printable text")),
        };
        entries.push(Entry {
            id,
            bytes: Fields::at(bytes, offset, &format!("the entry `{id}`"))?.bytes(size)?,
            offset: offset as usize,
        });
    }
    let ends = entries.iter().map(|entry| entry.offset + entry.bytes.len());
    let size = ends.fold(fields.position(), usize::max);
    Ok(Bundle { entries, size })
}

fn at_most(claimed: u64, limit: u64, what: &str) -> Result<u64> {
    if claimed > limit {
        let message = format!("the bundle claims {claimed} {what}, and the limit is {limit}");
        return Err(damaged(message));
    }
    Ok(claimed)
}

/// Returns the entry ID under which the runtime looks for `target_id`.
pub fn entry_id(target_id: &str) -> String {
    let machine = if target_id == SPIRV {
        "spirv64"
    } else {
        "amdgcn"
    };
    format!("hipv4-{machine}-amd-amdhsa--{target_id}")
}

/// Returns the target ID in an entry ID, or `None` for the host's entry and others that HIP skips.
pub fn target_id(entry_id: &str) -> Option<&str> {
    let mut fields = entry_id.splitn(5, '-');
    if !matches!(fields.next()?, "hip" | "hipv4" | "hcc") {
        return None;
    }
    let after_os = fields.nth(3)?;
    // Older bundlers omit the triple's environment field, and a target ID can contain dashes
    // itself.
    let target_id = match after_os.split_once('-') {
        Some(("" | "unknown", target_id)) => target_id,
        _ => after_os,
    };
    (!target_id.is_empty()).then_some(target_id)
}

/// The compression format of a bundle, numbered as in `llvm::compression::Format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// A zlib stream.
    Zlib = 0,
    /// A Zstandard frame.
    Zstd = 1,
}

/// The header of a compressed bundle, whose payload is one whole uncompressed bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompressedHeader {
    /// The format's version: 1, 2 or 3.
    pub version: u16,
    /// How the payload is compressed.
    pub method: Method,
    /// Where the payload starts.
    pub header_size: usize,
    /// The size of header and payload together. Version 1 does not state it.
    pub total_size: Option<u64>,
    /// The uncompressed size according to the header.
    pub raw_size: u64,
    /// The first 8 bytes of the uncompressed bundle's MD5, as a little-endian number.
    pub hash: u64,
}

impl CompressedHeader {
    /// Returns the header for a payload of `stream_size` bytes, or `None` if a size does not fit
    /// into this version's fields.
    pub fn encode(
        version: u16,
        method: Method,
        stream_size: usize,
        raw_size: usize,
        hash: u64,
    ) -> Option<Vec<u8>> {
        let (size_width, has_total_size) = (if version < 3 { 4 } else { 8 }, version > 1);
        let header_size = 16 + size_width * (1 + usize::from(has_total_size));
        let mut bytes = COMPRESSED_MAGIC.to_vec();
        bytes.extend_from_slice(&version.to_le_bytes());
        bytes.extend_from_slice(&(method as u16).to_le_bytes());
        for &size in &[header_size + stream_size, raw_size][usize::from(!has_total_size)..] {
            if size_width == 4 && u32::try_from(size).is_err() {
                return None;
            }
            bytes.extend_from_slice(&(size as u64).to_le_bytes()[..size_width]);
        }
        bytes.extend_from_slice(&hash.to_le_bytes());
        Some(bytes)
    }
}

/// Returns the format's version, if `bytes` start with a compressed bundle's magic.
pub fn compressed_version(bytes: &[u8]) -> Option<u16> {
    let version = bytes.strip_prefix(COMPRESSED_MAGIC)?.first_chunk()?;
    Some(u16::from_le_bytes(*version))
}

/// Reads the header of the compressed bundle at the start of `bytes`.
pub fn compressed_header(bytes: &[u8]) -> Result<CompressedHeader> {
    let mut fields = Fields::new(bytes, "the compressed bundle's header");
    if fields.bytes(COMPRESSED_MAGIC.len() as u64)? != COMPRESSED_MAGIC {
        return Err(damaged("this is not a compressed offload bundle"));
    }
    let (version, method) = (fields.u16()?, fields.u16()?);
    let (total_size, raw_size) = match version {
        1 => (None, fields.u32()?.into()),
        2 => (Some(fields.u32()?.into()), fields.u32()?.into()),
        3 => (Some(fields.u64()?), fields.u64()?),
        _ => {
            let message =
                format!("compressed bundle version {version} is unknown: 1 to 3 are read");
            return Err(damaged(message));
        }
    };
    let method = match method {
        0 => Method::Zlib,
        1 => Method::Zstd,
        _ => return Err(damaged(format!("compression method {method} is unknown"))),
    };
    Ok(CompressedHeader {
        version,
        method,
        total_size,
        raw_size,
        hash: fields.u64()?,
        header_size: fields.position(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back_aligned_and_in_order() {
        let mut bytes = write(&[("gfx90a:xnack-", &[1; 5000]), ("gfx11-generic", &[2; 3])]);
        let written = bytes.len();
        bytes.extend_from_slice(MAGIC);
        let bundle = read(&bytes).unwrap();
        let rows = bundle.entries.iter();
        let rows: Vec<_> = rows.map(|e| (target_id(e.id), e.offset, e.bytes)).collect();
        let expected: [(_, _, &[u8]); 3] = [
            (None, 4096, &[]),
            (Some("gfx90a:xnack-"), 4096, &[1; 5000]),
            (Some("gfx11-generic"), 12288, &[2; 3]),
        ];
        assert_eq!(rows, expected);
        assert_eq!(bundle.size, written);
    }

    #[test]
    fn the_table_ends_where_table_size_says() {
        let bytes = write(&[("gfx906", &[]), (SPIRV, &[])]);
        let last_written = bytes.iter().rposition(|&byte| byte != 0);
        assert_eq!(last_written, Some(table_size(&["gfx906", SPIRV]) - 1));
    }

    #[test]
    fn every_producers_spelling_of_an_id_is_understood() {
        for (id, expected) in [
            (
                "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-",
                Some("gfx90a:xnack-"),
            ),
            (
                "hip-amdgcn-amd-amdhsa--gfx9-4-generic",
                Some("gfx9-4-generic"),
            ),
            ("hip-amdgcn-amd-amdhsa-gfx906:xnack-", Some("gfx906:xnack-")),
            ("hip-spirv64-amd-amdhsa-unknown-amdgcnspirv", Some(SPIRV)),
            ("hip-amdgcn-amd-amdhsa--", None),
            ("openmp-amdgcn-amd-amdhsa--gfx906", None),
            (HOST_ID, None),
        ] {
            assert_eq!(target_id(id), expected, "{id}");
        }
    }

    #[test]
    fn a_cut_or_absurd_bundle_is_an_error() {
        let mut bytes = write(&[("gfx906", b"code")]);
        for length in [0, 30, 100, 4096, bytes.len() - 1] {
            assert!(read(&bytes[..length]).is_err(), "{length}");
        }
        bytes[24..32].fill(0xff);
        assert!(
            read(&bytes)
                .unwrap_err()
                .message()
                .contains("limit is 4096")
        );
    }

    #[test]
    fn compressed_headers_have_their_versions_sizes() {
        for (version, size) in [(1, 20), (2, 24), (3, 32)] {
            let mut bytes = [b"CCOB".as_slice(), &[version, 0, 1, 0], &[0; 24]].concat();
            assert_eq!(compressed_version(&bytes), Some(version.into()));
            assert_eq!(compressed_header(&bytes).unwrap().header_size, size);
            bytes.truncate(size - 1);
            assert!(compressed_header(&bytes).is_err());
        }
        assert_eq!(compressed_version(MAGIC), None);
    }
}
