//! Each kind of lie gets its own clear error, before it costs memory.

use cargo_hip::binary::archs::summary;
use cargo_hip::binary::check;
use cargo_hip::binary::container::Binary;
use cargo_hip::binary::container::compressed::{Effort, compress};
use hip_toolchain::format::bundle::{self, Method};

use crate::allocations::largest_during;
use crate::sample;

#[track_caller]
fn assert_refused(file: &[u8], phrase: &str) {
    let (result, largest) = largest_during(|| summary::by_arch(&Binary::parse(file)?));
    let error = result.unwrap_err();
    assert!(error.message().contains(phrase), "{error}");
    assert!(!error.message().contains(char::is_control), "{error:?}");
    assert!(largest < 1 << 20, "{largest} bytes");
}

fn with(mut file: Vec<u8>, offset: usize, bytes: &[u8]) -> Vec<u8> {
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    file
}

fn replaced(mut file: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    while let Some(offset) = file.windows(old.len()).position(|window| window == old) {
        file = with(file, offset, new);
    }
    file
}

fn small_bundle() -> Vec<u8> {
    bundle::write(&[("gfx906", &[7; 8192])])
}

fn archive_of(name: &str, member: &[u8]) -> Vec<u8> {
    let header = format!("!<arch>\n{:48}{:<10}`\n", format!("{name}/"), member.len());
    [header.as_bytes(), member].concat()
}

#[test]
fn counts_and_offsets_beyond_the_file() {
    let huge = u64::MAX.to_le_bytes();
    assert_refused(
        &with(small_bundle(), 24, &huge),
        "entries, and the limit is 4096",
    );
    assert_refused(&with(small_bundle(), 32, &huge), "runs past the end");
    assert_refused(&with(small_bundle(), 40, &huge), "runs past the end");
    assert_refused(&with(small_bundle(), 48, &huge), "the limit is 1024");
    assert_refused(
        &with(sample("old-driver.so"), 0x28, &huge),
        "ELF file is not sound",
    );
}

#[test]
fn a_small_file_that_claims_to_expand_to_terabytes() {
    for method in [Method::Zlib, Method::Zstd] {
        let file = compress(&small_bundle(), 3, method, Effort::Default).unwrap();
        let claiming = |size: u64| with(file.clone(), 16, &size.to_le_bytes());
        assert_refused(
            &claiming(4 << 40),
            "4398046511104 bytes, which is over the limit",
        );
        assert_refused(&claiming(100), "cannot be expanded");
        assert_refused(&claiming(20_000), "its header says 20000");
        // Each of these is within the limit, and together they are not.
        assert_refused(&claiming(200 << 20).repeat(2), "over the limit");
    }
}

#[test]
fn a_compressed_bundle_of_no_length_is_not_walked_for_ever() {
    let file = compress(&small_bundle(), 2, Method::Zstd, Effort::Default).unwrap();
    assert_refused(&with(file, 8, &[0; 4]), "leaves none for code");
}

#[test]
fn a_compressed_bundle_with_a_wrong_hash_fails_verification() {
    let passes = |file: &[u8]| {
        let verdict = check::verify(&Binary::parse(file).unwrap(), None).unwrap();
        verdict.gaps.is_empty()
    };
    assert!(passes(&sample("compressed.hipfb")));
    assert!(!passes(&with(sample("compressed.hipfb"), 24, &[0; 8])));
}

#[test]
fn entries_that_all_share_one_payload() {
    let ids = vec![(bundle::entry_id("gfx906"), &[][..]); 40];
    let mut file = [bundle::write_entries(&ids, 4096), vec![7; 8192]].concat();
    for row in 0..ids.len() {
        file = with(
            file,
            40 + row * (24 + ids[0].0.len()),
            &8192u64.to_le_bytes(),
        );
    }
    assert_refused(&file, "entries overlap");
}

#[test]
fn more_archs_than_exist() {
    assert_refused(&bundle::write(&[("gfx906", &[][..]); 300]), "300 archs");
}

#[test]
fn archives_within_archives() {
    let nested = |depth| (0..depth).fold(small_bundle(), |inner, _| archive_of("a", &inner));
    assert_eq!(Binary::parse(&nested(4)).unwrap().bundles.len(), 1);
    assert_refused(&nested(5), "limit of 4 levels");
}

#[test]
fn control_characters_in_every_kind_of_name() {
    assert_refused(
        &replaced(small_bundle(), b"gfx906", b"\x1b[2J"),
        "not printable",
    );
    assert_refused(
        &replaced(sample("gfx906.co"), b"_Z3add", b"\x1b[2J"),
        r"`\x1b[2JddPii`",
    );
    assert_refused(
        &replaced(sample("old-driver.o"), b"gfx906", b"\x1b[2J"),
        "printable",
    );
    assert_refused(
        &replaced(sample("new-driver.o"), b"gfx906", b"\x1b[2J"),
        "printable",
    );
    assert_refused(
        &archive_of("\x1b[2J", &small_bundle()),
        "control characters",
    );
}

#[test]
fn metadata_that_nests_without_end() {
    let header = [b"KPAK\x01\0\0\0".as_slice(), &16u64.to_le_bytes()].concat();
    let nested = [header.as_slice(), b"\x81\xa1x", &[0x91; 100_000]].concat();
    assert_refused(&nested, "depth limit");
}

#[test]
fn files_of_other_kinds_are_named() {
    assert_refused(b"", "empty");
    assert_refused(b"#!/bin/sh\n", "no format that holds GPU code");
    assert_refused(b"!<thin>\n", "thin archive");
    assert_refused(
        &with(sample("old-driver.so"), 0x28, &[0; 8]),
        "no section table",
    );
}
