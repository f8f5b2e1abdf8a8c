//! The device code that `-fgpu-rdc` leaves inside a host object, under either offload driver.

use super::fields::{Fields, damaged};
use super::{bundle, elf};
use crate::error::Result;
use crate::support::{CollectVec, PushAll};

/// The section of the new offload driver, which holds LLVM `OffloadBinary` records. The old driver
/// has one section for each bundle entry, named after its ID.
const OFFLOADING_SECTION: &[u8] = b".llvm.offloading";
const RECORD_MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];
const RECORD_HEADER_BYTES: u64 = 32;

/// Limits for reading. Clang writes one image and two short strings in each record.
const MAX_IMAGES_PER_RECORD: u64 = 4096;
const MAX_STRINGS: u64 = 64;
const MAX_STRING_BYTES: usize = 1024;

/// One arch's device code, not yet linked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceImage<'a> {
    /// Such as `gfx90a:xnack-`.
    pub target_id: String,
    /// The code, which is normally LLVM bitcode.
    pub bytes: &'a [u8],
}

/// Returns whether a section of this name holds device code from either offload driver.
pub fn is_device_section(name: &[u8]) -> bool {
    name.starts_with(bundle::MAGIC) || name == OFFLOADING_SECTION
}

/// Returns the device code in a 64-bit ELF object. A plain host object has none.
pub fn device_images(object: &[u8]) -> Result<Vec<DeviceImage<'_>>> {
    let file = elf::File::parse(object)?;
    let mut images = Vec::new();
    for section in &file.sections {
        let name = file.name(section)?;
        if is_device_section(name) {
            images.append(&mut images_in_section(name, file.data(section)?)?);
        }
    }
    Ok(images)
}

/// Returns the device code in one section for which [`is_device_section`] is true.
pub fn images_in_section<'a>(name: &[u8], bytes: &'a [u8]) -> Result<Vec<DeviceImage<'a>>> {
    let Some(entry_id) = name.strip_prefix(bundle::MAGIC) else {
        return read_records(bytes);
    };
    let image = bundle::target_id(printable(entry_id)?).map(|target_id| DeviceImage {
        target_id: target_id.to_owned(),
        bytes,
    });
    Ok(image.into_iter().collect_vec())
}

/// Reads a run of `OffloadBinary` records. A partial link may have put padding between them.
fn read_records(mut section: &[u8]) -> Result<Vec<DeviceImage<'_>>> {
    let mut images = Vec::new();
    while let Some(start) = section.iter().position(|&byte| byte != 0) {
        section = &section[start..];
        let mut header = Fields::new(section, "an offload record");
        if header.bytes(4)? != RECORD_MAGIC {
            return Err(damaged(
                "`.llvm.offloading` holds more than offload records",
            ));
        }
        let version = header.u32()?;
        let (size, entries_offset, last_field) = (header.u64()?, header.u64()?, header.u64()?);
        let count = match version {
            1 => 1,
            2 | 3 => last_field,
            _ => {
                let message =
                    format!("offload record version {version} is unknown: 1 to 3 are read");
                return Err(damaged(message));
            }
        };
        // Version 3, of clang 24, adds `InflatedSize`. Clang leaves it zero even with
        // `--offload-compress`.
        if version == 3 && header.u64()? != 0 {
            return Err(damaged("compressed offload records are not read")
                .help("pack its device code without `llvm-offload-binary --compress`"));
        }
        if size < RECORD_HEADER_BYTES || count > MAX_IMAGES_PER_RECORD {
            let message = format!("an offload record claims {count} images in {size} bytes");
            return Err(damaged(message));
        }
        let record = Fields::new(section, "an offload record").bytes(size)?;
        let mut entries = Fields::at(record, entries_offset, "an offload record's entry")?;
        for _ in 0..count {
            images.push_all(read_entry(record, version, &mut entries)?);
        }
        section = &section[record.len()..];
    }
    Ok(images)
}

/// Reads one entry of a record. Returns `None` if it has no `arch` string, and so no GPU code.
fn read_entry<'a>(
    record: &'a [u8],
    version: u32,
    entries: &mut Fields<'_, '_>,
) -> Result<Option<DeviceImage<'a>>> {
    // Skip `ImageKind`, `OffloadKind` and the flags. The `OffloadKind` of HIP changed in LLVM 21.
    entries.bytes(8)?;
    let (strings_offset, string_count) = (entries.u64()?, entries.u64()?);
    let (image_offset, image_size) = (entries.u64()?, entries.u64()?);
    let bytes = Fields::at(record, image_offset, "a device image")?.bytes(image_size)?;
    let string_at = |offset| Fields::at(record, offset, "an offload record's string");
    let mut strings = Fields::at(record, strings_offset, "an offload record's strings")?;
    for _ in 0..string_count.min(MAX_STRINGS) {
        let (key, value) = (strings.u64()?, strings.u64()?);
        let value_size = (version >= 2).then(|| strings.u64()).transpose()?;
        if string_at(key)?.c_string(MAX_STRING_BYTES)? == b"arch" {
            let value = match value_size {
                Some(size) => string_at(value)?.bytes(size)?,
                None => string_at(value)?.c_string(MAX_STRING_BYTES)?,
            };
            let target_id = printable(value)?.to_owned();
            return Ok((!target_id.is_empty()).then_some(DeviceImage { target_id, bytes }));
        }
    }
    Ok(None)
}

fn printable(name: &[u8]) -> Result<&str> {
    match std::str::from_utf8(name) {
        Ok(text) if text.len() <= MAX_STRING_BYTES && !text.contains(char::is_control) => Ok(text),
        _ => Err(damaged(
            "a device image's arch is not short, printable text",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(version: u32, arch: &str, image: &[u8]) -> Vec<u8> {
        let (key, value) = (104, 109);
        let image_offset = value + arch.len() + 1;
        let size = image_offset + image.len();
        let last_field = if version == 1 { 40 } else { 1 };
        let header = [size, 40, last_field, 0];
        let entry = [0, 80, 1, image_offset, image.len()];
        let mut bytes = [RECORD_MAGIC, &version.to_le_bytes()].concat();
        for field in [&header[..], &entry, &[key, value, arch.len()]].concat() {
            bytes.extend((field as u64).to_le_bytes());
        }
        [&bytes, format!("arch\0{arch}\0").as_bytes(), image].concat()
    }

    #[test]
    fn records_of_all_versions_are_walked_over_padding() {
        let section = [
            record(1, "gfx906", b"one"),
            record(2, "gfx90a", b"two"),
            record(3, "gfx942", b"three"),
        ]
        .join(&0);
        let images = images_in_section(OFFLOADING_SECTION, &section).unwrap();
        let found: Vec<_> = images.iter().map(|i| (&*i.target_id, i.bytes)).collect();
        assert_eq!(
            found,
            [
                ("gfx906", &b"one"[..]),
                ("gfx90a", b"two"),
                ("gfx942", b"three")
            ]
        );
    }

    #[test]
    fn a_compressed_record_and_a_later_version_are_errors() {
        let mut compressed = record(3, "gfx942", b"three");
        compressed[RECORD_HEADER_BYTES as usize] = 1;
        for (section, cause) in [
            (compressed, "compressed"),
            (record(4, "", b""), "version 4"),
        ] {
            let error = read_records(&section).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn every_cut_record_is_an_error() {
        let section = record(1, "gfx906", b"one");
        for length in 1..section.len() {
            assert!(read_records(&section[..length]).is_err(), "{length}");
        }
    }

    #[test]
    fn the_old_drivers_host_placeholder_is_no_image() {
        let count = |id: &str| {
            let name = [bundle::MAGIC, id.as_bytes()].concat();
            assert!(is_device_section(&name));
            images_in_section(&name, b"x").unwrap().len()
        };
        assert_eq!(count("host-x86_64-pc-linux-gnu"), 0);
        assert_eq!(count("hip-amdgcn-amd-amdhsa-gfx906"), 1);
    }
}
