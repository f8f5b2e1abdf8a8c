//! Seeded property tests: every run tries the same cases.

use std::collections::BTreeMap;

use cargo_hip::binary::archs::slice::{self, Selection};
use cargo_hip::binary::archs::summary;
use cargo_hip::binary::container::compressed::{Effort, compress};
use cargo_hip::binary::container::{Binary, Form};
use hip_toolchain::arch::Wanted;
use hip_toolchain::format::bundle::{self, Method};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::allocations::largest_during;
use crate::exercise::exercise;
use crate::{SAMPLES, sample};

const ARCHS: [&str; 4] = ["gfx906", "gfx90a:xnack-", "gfx1030", "gfx11-generic"];

/// One bundle's payloads by arch, and its compression.
type Made = (BTreeMap<&'static str, Vec<u8>>, Option<(u16, Method)>);

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0x0068_6970),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Payloads are full of the magics, which a reader that searched for them would stop at.
fn any_bundle() -> impl Strategy<Value = Made> {
    let piece = prop_oneof![
        Just(bundle::MAGIC.to_vec()),
        Just(b"CCOB\x02\0\x01\0".to_vec()),
        vec(any::<u8>(), 0..40),
    ];
    let payload = vec(piece, 0..6).prop_map(|pieces| pieces.concat());
    let compression = (1..=3u16, select(&[Method::Zlib, Method::Zstd]));
    (
        btree_map(select(&ARCHS), payload, 1..4),
        proptest::option::of(compression),
    )
}

fn stored((payloads, compression): &Made) -> Vec<u8> {
    let entries: Vec<_> = payloads
        .iter()
        .map(|(arch, bytes)| (*arch, &bytes[..]))
        .collect();
    let raw = bundle::write(&entries);
    match *compression {
        Some((version, method)) => compress(&raw, version, method, Effort::Default).unwrap(),
        None => raw,
    }
}

fn read_back(bytes: &[u8]) -> Vec<Made> {
    let mut found = Vec::new();
    let known = |arch: &str| *ARCHS.iter().find(|known| **known == arch).unwrap();
    let result = Binary::parse(bytes)
        .unwrap()
        .for_each_bundle(|bundle, entries| {
            let payloads = entries
                .iter()
                .map(|entry| (known(&entry.arch), entry.bytes.to_vec()));
            let compression = match bundle.form {
                Form::Compressed(header) => Some((header.version, header.method)),
                _ => None,
            };
            found.push((payloads.collect(), compression));
            Ok(())
        });
    result.unwrap();
    found
}

/// What breaks parsers: the extremes of sizes and counts, escape codes, and plain noise.
fn any_damage() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        select(&[0, 1, 1 << 31, 1 << 40, 1 << 63, u64::MAX]).prop_map(|n| n.to_le_bytes().to_vec()),
        Just(vec![0xff; 4]),
        Just(vec![0x1b]),
        vec(any::<u8>(), 1..3),
    ]
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn bundles_laid_end_to_end_are_all_found(bundles in vec((any_bundle(), 0..5000usize), 1..4)) {
        let padded = |(made, padding): &(Made, usize)| [stored(made), vec![0; *padding]].concat();
        let file: Vec<u8> = bundles.iter().flat_map(padded).collect();
        let made: Vec<_> = bundles.into_iter().map(|(made, _)| made).collect();
        prop_assert_eq!(read_back(&file), made);
    }

    #[test]
    fn thinning_keeps_one_archs_bytes_and_the_compression(made in any_bundle(), pick: Index) {
        let (&arch, payload) = made.0.iter().nth(pick.index(made.0.len())).unwrap();
        let wanted = [Wanted { arch: arch.parse().unwrap(), required: true }];
        let (file, mut thinned) = (stored(&made), Vec::new());
        let binary = Binary::parse(&file).unwrap();
        slice::rewrite(&binary, Selection::Keep(&wanted), &mut thinned, "output").unwrap();
        prop_assert_eq!(read_back(&thinned), [([(arch, payload.clone())].into(), made.1)]);
    }

    #[test]
    fn a_bundle_cut_anywhere_is_an_error(made in any_bundle(), cut: Index) {
        let file = stored(&made);
        prop_assert!(Binary::parse(&file[..cut.index(file.len())]).is_err());
    }

    #[test]
    fn a_real_file_cut_anywhere_shows_no_code(name in select(&SAMPLES), cut: Index) {
        let file = sample(name);
        // An archive may end in a byte of padding, and is still valid when cut between members.
        let parsed = Binary::parse(&file[..cut.index(file.len() - 1)]);
        prop_assert!(parsed.is_err() || (name == "archive.a" && parsed.unwrap().bundles.is_empty()));
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn damage_causes_no_panic_no_escape_code_and_no_huge_allocation(
        name in select(&SAMPLES),
        damages in vec((any::<Index>(), any_damage()), 1..5),
    ) {
        let mut file = sample(name);
        // Much of a file is padding, where damage tests nothing.
        let used: Vec<_> = (0..file.len()).filter(|&at| file[at] != 0).collect();
        for (place, damage) in damages {
            let bytes = file[*place.get(&used)..].iter_mut();
            bytes.zip(damage).for_each(|(byte, new)| *byte = new);
        }
        let ((), largest) = largest_during(|| exercise(&file));
        prop_assert!(largest < 300 << 20, "{largest} bytes");
    }
}

/// If a sample had no GPU code, damaging it would test no parser.
#[test]
fn every_sample_has_its_kernel_until_it_is_damaged() {
    for name in SAMPLES {
        let file = sample(name);
        exercise(&file);
        let totals = summary::by_arch(&Binary::parse(&file).unwrap()).unwrap();
        assert!(!totals.is_empty(), "{name}");
        assert!(
            totals.iter().all(|total| total.kernels == Some(1)),
            "{name}"
        );
    }
}
