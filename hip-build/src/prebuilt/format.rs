//! A pack's file: a library's host objects and code objects, shipped inside a crate.
//!
//! A file is `HIPPACK\0`, a format version (u32, little-endian), a checksum of the rest (32 hex
//! digits), and then chunks, each a length (u64) and a zlib stream: the [`Index`] in JSON, the host
//! objects, and one chunk for each arch. A build inflates only the chunks that it needs.

use hip_toolchain::format::json;
use hip_toolchain::support::CollectVec;
use hip_toolchain::{Error, ErrorKind, Result, json_struct};
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use crate::digest::Digest;

const MAGIC: &[u8] = b"HIPPACK\0";
const VERSION: u32 = 1;
const MAX_INDEX_BYTES: usize = 64 << 20;
/// The limit for an inflated chunk. A host program cannot link more than 2 GiB of data.
const MAX_CHUNK_BYTES: usize = 2 << 30;

/// What a pack holds and what it was made from. No name in it is ever used as a path to write to.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Named values that a build must match, such as its flags.
    pub settings: Vec<(String, String)>,
    /// For the library and each device library that it uses, its input files and their digests, one
    /// on each line.
    pub inputs: Vec<String>,
    /// Variables that a build must match, since they may have led to headers outside the package.
    pub variables: Vec<(String, String)>,
    /// The major version of the HIP runtime that the host objects are for.
    pub runtime_major: Option<u32>,
    /// The compiler's version line.
    pub compiler: String,
    /// The IDs of each link group's files.
    pub groups: Vec<Vec<String>>,
    /// The IDs of the files that register kernels or variables.
    pub registering: Vec<String>,
    /// The name and size of each host object.
    pub members: Vec<(String, usize)>,
    /// For each bundle, its name and the IDs of the files that register it.
    pub bundles: Vec<(String, Vec<String>)>,
    /// Each arch, with the size of its code object in each bundle.
    pub archs: Vec<(String, Vec<usize>)>,
    /// For a library with bindings, each source's signatures as JSON.
    pub signatures: Option<Vec<String>>,
}

json_struct!(Index { settings, inputs, variables or Vec::new(), runtime_major, compiler, groups, registering, members, bundles, archs, signatures });

/// A pack whose checksum has been verified.
#[derive(Debug)]
pub struct Pack<'a> {
    /// Its table of contents.
    pub index: Index,
    chunks: Vec<&'a [u8]>,
}

/// Returns a pack's bytes. `chunks` are the host objects and then each arch's code objects, in the
/// order of `index`.
pub fn write(index: &Index, chunks: &[Vec<u8>]) -> Result<Vec<u8>> {
    const LEVEL: u8 = 6;
    let index = json::to_string(index).into_bytes();
    let mut body = Vec::new();
    for chunk in std::iter::once(&index).chain(chunks) {
        let stream = compress_to_vec_zlib(chunk, LEVEL);
        body.extend_from_slice(&(stream.len() as u64).to_le_bytes());
        body.extend_from_slice(&stream);
    }
    Ok([
        MAGIC,
        &VERSION.to_le_bytes(),
        Digest::of(&body).as_str().as_bytes(),
        &body,
    ]
    .concat())
}

impl<'a> Pack<'a> {
    /// Verifies the checksum and reads the index.
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let (version, rest) = bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_first_chunk)
            .ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            let message =
                format!("it is of format {version}, and this hip-build reads format {VERSION}");
            return Err(Error::new(ErrorKind::Format, message));
        }
        Self::read_body(rest).ok_or_else(damaged)
    }

    fn read_body(bytes: &'a [u8]) -> Option<Self> {
        let (checksum, mut body) = bytes.split_first_chunk::<32>()?;
        (Digest::of(body).as_str().as_bytes() == checksum).then_some(())?;
        let mut chunks = Vec::new();
        while let Some((length, rest)) = body.split_first_chunk() {
            let (chunk, rest) =
                rest.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
            chunks.push(chunk);
            body = rest;
        }
        let (index, chunks) = chunks.split_first()?;
        let index: Index =
            json::from_slice(&decompress_to_vec_zlib_with_limit(index, MAX_INDEX_BYTES).ok()?)?;
        (chunks.len() == 1 + index.archs.len() && index.is_well_formed()).then(|| Self {
            index,
            chunks: chunks.to_vec(),
        })
    }

    /// Inflates the host objects, in the order of [`Index::members`].
    pub fn members(&self) -> Result<Vec<Vec<u8>>> {
        let sizes = self
            .index
            .members
            .iter()
            .map(|(_, size)| *size)
            .collect_vec();
        inflate(self.chunks[0], &sizes).ok_or_else(damaged)
    }

    /// Inflates an arch's code objects, in the order of [`Index::bundles`]. Returns `None` if the
    /// pack lacks the arch.
    pub fn code_objects(&self, arch: &str) -> Result<Option<Vec<Vec<u8>>>> {
        let found = self
            .index
            .archs
            .iter()
            .zip(&self.chunks[1..])
            .find(|((name, _), _)| name == arch);
        found
            .map(|((_, sizes), chunk)| inflate(chunk, sizes).ok_or_else(damaged))
            .transpose()
    }
}

/// Returns the archs that a pack's file holds.
#[cfg(feature = "cargo-hip")]
pub fn archs_in_pack(bytes: &[u8]) -> Result<Vec<String>> {
    let archs = Pack::read(bytes)?.index.archs.into_iter();
    Ok(archs.map(|(arch, _)| arch).collect_vec())
}

impl Index {
    /// Checks that the sizes are complete, and that names and IDs are safe as file names: both end
    /// up in an archive, which someone may unpack.
    fn is_well_formed(&self) -> bool {
        let is_plain = |name: &String| {
            !name.contains(['/', '\\'])
                && !name.contains(char::is_control)
                && !name.trim_matches('.').is_empty()
        };
        self.members.iter().all(|(name, _)| is_plain(name))
            && self.bundles.iter().flat_map(|(_, ids)| ids).all(is_plain)
            && self
                .archs
                .iter()
                .all(|(_, sizes)| sizes.len() == self.bundles.len())
    }
}

fn inflate(chunk: &[u8], sizes: &[usize]) -> Option<Vec<Vec<u8>>> {
    let total = sizes
        .iter()
        .try_fold(0usize, |sum, size| sum.checked_add(*size))?;
    let bytes = decompress_to_vec_zlib_with_limit(chunk, total.min(MAX_CHUNK_BYTES) + 1).ok()?;
    let mut rest = Some(bytes.as_slice()).filter(|bytes| bytes.len() == total)?;
    let take = |size: &usize| {
        let (part, after) = rest.split_at(*size);
        rest = after;
        part.to_vec()
    };
    Some(sizes.iter().map(take).collect_vec())
}

fn damaged() -> Error {
    Error::new(ErrorKind::Format, "it is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pack(member: &str, declared_size: usize) -> Vec<u8> {
        let index = Index {
            members: vec![(member.to_owned(), declared_size)],
            bundles: vec![("a.hip".to_owned(), vec!["01".to_owned()])],
            archs: vec![("gfx90a".to_owned(), vec![4])],
            ..Index::default()
        };
        write(&index, &[b"host".to_vec(), b"code".to_vec()]).unwrap()
    }

    #[test]
    fn a_pack_reads_back() {
        let bytes = pack("a.o", 4);
        let pack = Pack::read(&bytes).unwrap();
        assert_eq!(pack.members().unwrap(), [b"host"]);
        assert_eq!(pack.code_objects("gfx90a").unwrap().unwrap(), [b"code"]);
        assert!(pack.code_objects("gfx908").unwrap().is_none());
    }

    #[test]
    fn any_flipped_or_missing_byte_is_noticed() {
        let bytes = pack("a.o", 4);
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            assert!(
                Pack::read(&flipped).is_err() && Pack::read(&bytes[..at]).is_err(),
                "{at}"
            );
        }
    }

    #[test]
    fn a_right_checksum_does_not_excuse_bad_names_or_sizes() {
        for name in ["../a.o", "/a.o", "..", "a\n.o", ""] {
            assert!(Pack::read(&pack(name, 4)).is_err(), "{name}");
        }
        for size in [3, 5, usize::MAX] {
            assert!(Pack::read(&pack("a.o", size)).unwrap().members().is_err());
        }
    }
}
