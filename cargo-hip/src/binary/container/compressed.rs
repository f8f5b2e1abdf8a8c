//! Compressed bundles (`CCOB`), and the codecs that they share with NVIDIA's fatbins.

use std::io::{self, Write};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};
use hip_toolchain::format::bundle::{CompressedHeader, Method};
use hip_toolchain::format::fields::{Fields, damaged};
use hip_toolchain::{Error, ErrorKind, Result};
use md5::{Digest, Md5};

/// The result of decompressing a stream.
#[derive(Debug)]
pub struct Expanded {
    /// The uncompressed bytes.
    pub raw: Vec<u8>,
    /// The size of the compressed stream.
    pub stream_size: usize,
}

/// How hard to compress.
#[derive(Clone, Copy, Debug)]
pub enum Effort {
    /// Clang's default level.
    Default,
    /// The slowest level, for a bundle that has to fit into the space of the one that it replaces.
    Best,
}

/// Returns the size of the compressed bundle at the start of `bytes`, including its header.
pub fn stored_size(header: &CompressedHeader, bytes: &[u8]) -> Result<usize> {
    match header.total_size {
        Some(size) if size <= header.header_size as u64 => Err(damaged(format!(
            "the compressed bundle claims a size of {size} bytes, which leaves none for code"
        ))),
        Some(size) => Ok(Fields::new(bytes, "the compressed bundle")
            .bytes(size)?
            .len()),
        // Version 1 states no size, so the stream has to be decompressed to find its end.
        None => Ok(header.header_size + expand(header, bytes)?.stream_size),
    }
}

/// Decompresses the bundle at the start of `bytes`. The caller must have checked its stated size
/// against the limits.
pub fn expand(header: &CompressedHeader, bytes: &[u8]) -> Result<Expanded> {
    expand_stream(header.method, &bytes[header.header_size..], header.raw_size)
}

/// Decompresses the stream at the start of `bytes`, which must yield exactly `raw_size` bytes.
pub fn expand_stream(method: Method, bytes: &[u8], raw_size: u64) -> Result<Expanded> {
    let mut raw = reserve(raw_size)?;
    let stream_size = match method {
        Method::Zlib => inflate(bytes, &mut raw),
        Method::Zstd => unzstd(bytes, &mut raw),
    };
    let stream_size = stream_size.map_err(|cause| cannot_expand(&cause))?;
    check_size(raw.len(), raw_size)?;
    Ok(Expanded { raw, stream_size })
}

/// Decompresses an LZ4 block, which must yield exactly `raw_size` bytes.
pub fn expand_lz4(block: &[u8], raw_size: u64) -> Result<Vec<u8>> {
    // The buffer has to be zeroed first, so its size is capped by LZ4's highest possible ratio.
    const MAX_RATIO: u64 = 255;
    let mut raw = vec![0; raw_size.min(MAX_RATIO * block.len() as u64) as usize];
    let size = lz4_flex::decompress_into(block, &mut raw).map_err(|cause| cannot_expand(&cause))?;
    check_size(size, raw_size)?;
    Ok(raw)
}

/// Reserves memory without writing to it, so that a falsely large size uses no physical memory.
fn reserve(size: u64) -> Result<Vec<u8>> {
    let mut room = Vec::new();
    let reserved = room.try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX));
    reserved.map_err(|_| cannot_expand(&format!("there is no memory for {size} bytes")))?;
    Ok(room)
}

fn inflate(bytes: &[u8], raw: &mut Vec<u8>) -> io::Result<usize> {
    let mut inflater = Decompress::new(true);
    let mut block = [0; 1 << 15];
    loop {
        let (read, written) = (inflater.total_in() as usize, raw.len());
        let status = inflater.decompress(&bytes[read..], &mut block, FlushDecompress::None)?;
        let (now_read, now_written) = (inflater.total_in() as usize, inflater.total_out() as usize);
        if now_written > raw.capacity() {
            return Err(io::Error::other("it is larger than its header says"));
        }
        raw.extend_from_slice(&block[..now_written - written]);
        match status {
            Status::StreamEnd => return Ok(now_read),
            _ if (now_read, now_written) == (read, written) => {
                return Err(io::Error::other("the stream is cut short"));
            }
            _ => {}
        }
    }
}

fn unzstd(bytes: &[u8], raw: &mut Vec<u8>) -> io::Result<usize> {
    use zstd::zstd_safe;
    let cause = |code| io::Error::other(zstd_safe::get_error_name(code));
    let size = zstd_safe::find_frame_compressed_size(bytes).map_err(cause)?;
    zstd_safe::decompress(raw, &bytes[..size]).map_err(cause)?;
    Ok(size)
}

fn cannot_expand(cause: &dyn std::fmt::Display) -> Error {
    damaged(format!("the compressed code cannot be expanded: {cause}"))
}

fn check_size(size: usize, claimed: u64) -> Result<()> {
    if size as u64 == claimed {
        return Ok(());
    }
    let cause = format!("it gives {size} bytes, and its header says {claimed}");
    Err(cannot_expand(&cause))
}

/// Returns the hash for a compressed bundle's header: the first 8 bytes of the MD5.
pub fn hash(raw: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(raw).into()) as u64
}

/// Compresses a whole bundle in this version of the format.
pub fn compress(raw: &[u8], version: u16, method: Method, effort: Effort) -> Result<Vec<u8>> {
    let failed = |cause: &dyn std::fmt::Display| {
        let message = format!("cannot compress the bundle: {cause}");
        Error::new(ErrorKind::Unsupported, message)
    };
    let stream = compress_stream(raw, method, effort).map_err(|cause| failed(&cause))?;
    let header = CompressedHeader::encode(version, method, stream.len(), raw.len(), hash(raw));
    let header = header.ok_or_else(|| failed(&format!("version {version} holds at most 4 GiB")))?;
    Ok([header, stream].concat())
}

fn compress_stream(raw: &[u8], method: Method, effort: Effort) -> io::Result<Vec<u8>> {
    let (zlib_level, zstd_level) = match effort {
        Effort::Default => (Compression::default(), 3),
        Effort::Best => (Compression::best(), 19),
    };
    match method {
        Method::Zlib => {
            let mut encoder = ZlibEncoder::new(Vec::new(), zlib_level);
            encoder.write_all(raw)?;
            encoder.finish()
        }
        Method::Zstd => {
            // The code for different archs is similar but megabytes apart, beyond the default
            // window.
            let mut compressor = zstd::bulk::Compressor::new(zstd_level)?;
            compressor.long_distance_matching(true)?;
            compressor.compress(raw)
        }
    }
}
