//! Reads little-endian fields from untrusted bytes, with bounds checks.

use crate::error::{Error, ErrorKind, Result};

/// Returns the error for a binary file that breaks its format's rules.
pub fn damaged(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Format, message)
        .help("the file is damaged, cut short or of a newer format: build or fetch it again")
}

/// A cursor over a byte slice. Reading past the end is an error.
#[derive(Clone, Debug)]
pub struct Fields<'bytes, 'name> {
    bytes: &'bytes [u8],
    position: usize,
    name: &'name str,
}

impl<'bytes, 'name> Fields<'bytes, 'name> {
    /// Starts at the first byte. `name` says what is being read, for error messages.
    pub fn new(bytes: &'bytes [u8], name: &'name str) -> Self {
        Self {
            bytes,
            position: 0,
            name,
        }
    }

    /// Starts at `offset`.
    pub fn at(bytes: &'bytes [u8], offset: u64, name: &'name str) -> Result<Self> {
        let mut fields = Self::new(bytes, name);
        fields.bytes(offset)?;
        Ok(fields)
    }

    /// Returns the offset of the next field.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Reads `count` bytes.
    pub fn bytes(&mut self, count: u64) -> Result<&'bytes [u8]> {
        let rest = &self.bytes[self.position..];
        if count > rest.len() as u64 {
            return Err(damaged(format!(
                "{} runs past the end: it needs {count} bytes at offset {}, and {} are there",
                self.name,
                self.position,
                rest.len()
            )));
        }
        self.position += count as usize;
        Ok(&rest[..count as usize])
    }

    /// Reads a 16-bit number.
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    /// Reads a 32-bit number.
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// Reads a 64-bit number.
    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// Reads a NUL-terminated string of at most `limit` bytes, and returns it without the NUL.
    pub fn c_string(&mut self, limit: usize) -> Result<&'bytes [u8]> {
        let rest = &self.bytes[self.position..];
        let Ok(text) = std::ffi::CStr::from_bytes_until_nul(&rest[..limit.min(rest.len())]) else {
            let name = self.name;
            return Err(damaged(format!("{name} does not end within {limit} bytes")));
        };
        self.position += text.count_bytes() + 1;
        Ok(text.to_bytes())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N as u64)?);
        Ok(array)
    }
}
