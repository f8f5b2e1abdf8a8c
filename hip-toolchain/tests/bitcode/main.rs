//! The bitcode reader, on the modules beside this file as three releases of LLVM write them.
//!
//! `NAME-VERSION.bc` is the output of `llvm-as-VERSION < NAME.ll`. `direct` is `indirect.ll` after
//! `sed 's/void %callee/i32 @declared/'`.

use hip_toolchain::format::bitcode::Address::{MayMatter, NeverMatters, UnusedHere};
use hip_toolchain::format::bitcode::Linkage::{Inline, Local, Strong, Weak};
use hip_toolchain::format::bitcode::{self, Array, Kind};

const VERSIONS: [u32; 3] = [15, 19, 22];

fn module(name: &str, version: u32) -> Vec<u8> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bitcode");
    std::fs::read(format!("{folder}/{name}-{version}.bc")).unwrap()
}

#[test]
fn each_symbol_has_its_kind_linkage_and_address() {
    let (defined, declared) = (true, false);
    let expected = [
        ("device", Kind::HostVisible, Strong, defined, MayMatter),
        ("constant", Kind::HostVisible, Strong, defined, MayMatter),
        ("counter", Kind::Variable, Local, defined, MayMatter),
        ("text", Kind::Constant, Local, defined, NeverMatters),
        ("tile", Kind::Shared, Local, defined, MayMatter),
        ("template", Kind::Variable, Inline, defined, UnusedHere),
        ("elsewhere", Kind::Variable, Strong, declared, MayMatter),
        ("used", Kind::Variable, Local, defined, MayMatter),
        ("kernel", Kind::Kernel, Strong, defined, MayMatter),
        ("hook", Kind::Function, Weak, defined, UnusedHere),
        ("declared", Kind::Function, Strong, declared, MayMatter),
        ("for_inlining", Kind::Function, Strong, declared, MayMatter),
        ("alias", Kind::Alias, Strong, defined, NeverMatters),
    ];
    for version in VERSIONS {
        let symbols = bitcode::summarize(&module("symbols", version))
            .unwrap()
            .symbols;
        let found = symbols
            .iter()
            .map(|s| (&*s.name, s.kind, s.linkage, s.defined, s.address));
        assert_eq!(found.collect::<Vec<_>>(), expected, "LLVM {version}");
    }
}

#[test]
fn variables_and_bodies_have_their_sizes() {
    for version in VERSIONS {
        let sizes = bitcode::summarize(&module("symbols", version))
            .unwrap()
            .sizes;
        let [variables @ .., kernel, hook, declared, for_inlining, alias] = &sizes[..] else {
            panic!("{sizes:?}");
        };
        assert_eq!(variables, [4, 4, 4, 3, 16, 4, 0, 24], "LLVM {version}");
        assert!(*kernel > 4 * hook && *hook > 0, "{sizes:?}");
        assert_eq!([declared, for_inlining, alias], [&0; 3]);
    }
}

#[test]
fn callees_are_marked() {
    for version in VERSIONS {
        let module = bitcode::summarize(&module("symbols", version)).unwrap();
        let symbols = module.symbols.iter().zip(module.is_called);
        let called = symbols.filter(|it| it.1).map(|it| &it.0.name);
        assert_eq!(called.collect::<Vec<_>>(), ["declared", "alias"]);
    }
}

#[test]
fn only_a_call_through_a_pointer_is_indirect() {
    for version in VERSIONS {
        let is_indirect = |name| {
            bitcode::summarize(&module(name, version))
                .unwrap()
                .calls_indirectly
        };
        assert!(!is_indirect("symbols"), "LLVM {version}");
        assert!(is_indirect("indirect"), "LLVM {version}");
        // An unknown instruction counts as an indirect call too. This shows that there is none.
        assert!(!is_indirect("direct"), "LLVM {version}");
    }
}

#[test]
fn versions_are_those_that_the_module_states() {
    for version in VERSIONS {
        let (stated, unstated) = (module("symbols", version), module("indirect", version));
        assert_eq!(bitcode::llvm_major(&stated[..64]), Some(version));
        assert_eq!(bitcode::code_object_version(&stated), Some(5));
        assert_eq!(bitcode::code_object_version(&unstated), None);
    }
}

#[test]
fn an_array_is_sorted_in_place() {
    for version in VERSIONS {
        let mut bytes = module("symbols", version);
        let symbols = bitcode::summarize(&bytes).unwrap().symbols;
        let index_of = |name| {
            symbols
                .iter()
                .position(|symbol| symbol.name == name)
                .unwrap()
        };
        let array = |bytes: &[u8]| Array::of_variable(bytes, index_of("used")).unwrap();
        let names = |array: &Array| -> Vec<&str> {
            let elements = array.elements.iter();
            elements
                .map(|&value| &*symbols[value as usize].name)
                .collect()
        };
        assert_eq!(names(&array(&bytes)), ["declared", "kernel", "hook"]);
        array(&bytes).sort_in(&mut bytes);
        assert_eq!(names(&array(&bytes)), ["kernel", "hook", "declared"]);
        assert_eq!(bitcode::summarize(&bytes).unwrap().symbols, symbols);
        assert!(Array::of_variable(&bytes, index_of("counter")).is_none());
    }
}

#[test]
fn a_second_module_is_noticed_but_padding_is_not() {
    let bytes = module("symbols", 19);
    let with = |tail: &[u8]| {
        bitcode::summarize(&[&bytes, tail].concat())
            .unwrap()
            .has_trailing_data
    };
    assert!(!with(&[]) && !with(&[0; 8]));
    assert!(with(&bytes));
}

#[test]
fn a_module_that_is_cut_short_is_an_error() {
    let bytes = module("symbols", 19);
    assert!((0..bytes.len()).all(|length| bitcode::summarize(&bytes[..length]).is_err()));
}
