//! The edits of host objects, on objects shaped like each clang's. The `object` crate reads the results.

use hip_toolchain::format::elf::{EM_X86_64, SHF_ALLOC, SHF_GNU_RETAIN, SHF_WRITE, STV_HIDDEN};
use hip_toolchain::format::offload_entries::Layout;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionFlags};

use super::normalize::{entry_table, needs_bundle, normalize};
use super::{embed, registration};
use crate::object::elf::{Binding, NewObject};

const CUID: &str = "c0de";

type File<'a> = ElfFile64<'a, LittleEndian>;

fn host_object(defined: &[&str], undefined: &[&str], sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut object = NewObject::new(EM_X86_64);
    let data = object.section(".data", SHF_ALLOC | SHF_WRITE, 8, &[7; 8]);
    defined
        .iter()
        .for_each(|name| object.define(name, data, Binding::Strong));
    undefined.iter().for_each(|name| object.require(name));
    for (name, content) in sections {
        object.section(name, SHF_ALLOC, 8, content);
    }
    object.finish()
}

/// Each symbol as `nm` shows it: `U` for undefined, `W` for weak, and otherwise `D`.
fn symbols(bytes: &[u8]) -> Vec<String> {
    let describe = |symbol: object::read::elf::ElfSymbol64<LittleEndian>| {
        assert_eq!(symbol.elf_symbol().st_visibility(), STV_HIDDEN);
        let letter = match () {
            () if symbol.is_undefined() => 'U',
            () if symbol.is_weak() => 'W',
            () => 'D',
        };
        format!("{letter} {}", symbol.name().unwrap())
    };
    File::parse(bytes)
        .unwrap()
        .symbols()
        .map(describe)
        .collect()
}

fn section<'a>(bytes: &'a [u8], name: &str) -> Option<&'a [u8]> {
    Some(
        File::parse(bytes)
            .unwrap()
            .section_by_name(name)?
            .data()
            .unwrap(),
    )
}

/// An entry of version 1, for a kernel.
fn entry() -> [u8; 56] {
    let mut entry = [0; 56];
    entry[8] = 1;
    // `Kind` is `OFK_HIP`.
    entry[10] = 4;
    entry
}

#[test]
fn clang_15s_shared_names_become_the_units_own() {
    let object = host_object(&["launch", "__hip_gpubin_handle"], &["__hip_fatbin"], &[]);
    let object = normalize(&object, CUID).unwrap();
    assert_eq!(
        symbols(&object),
        [
            "D launch",
            "U __hip_gpubin_handle_c0de",
            "U __hip_fatbin_c0de"
        ]
    );
    assert_eq!(section(&object, ".data"), Some(&[7; 8][..]));
    assert!(needs_bundle(&object, CUID));
    assert_eq!(entry_table(&object, CUID), None);
}

#[test]
fn clang_19s_hashed_names_become_the_same() {
    let undefined = [
        "__hip_gpubin_handle_12ab",
        "__hip_fatbin_12ab",
        "__hipRegisterFunction",
    ];
    let object = normalize(&host_object(&["__hip_cuid_12ab"], &undefined, &[]), CUID).unwrap();
    assert_eq!(
        symbols(&object),
        [
            "W __hip_cuid_12ab",
            "U __hip_gpubin_handle_c0de",
            "U __hip_fatbin_c0de",
            "U __hipRegisterFunction"
        ]
    );
}

#[test]
fn an_object_without_kernels_needs_no_bundle() {
    let object = host_object(&["helper"], &[], &[("llvm_offload_entries", &[])]);
    let object = normalize(&object, CUID).unwrap();
    assert_eq!(symbols(&object), ["D helper"]);
    assert!(!needs_bundle(&object, CUID));
}

#[test]
fn an_entry_table_gets_a_retained_section_of_its_own() {
    for (name, entries, layout, registrar) in [
        (
            "llvm_offload_entries",
            &entry()[..],
            Layout::Version1,
            "U __hip_register_v1_c0de",
        ),
        // Clang 20 has the new layout under the old name.
        (
            "hip_offloading_entries",
            &entry()[..],
            Layout::Version1,
            "U __hip_register_v1_c0de",
        ),
        (
            "hip_offloading_entries",
            &[0; 32],
            Layout::Unversioned,
            "U __hip_register_v0_c0de",
        ),
    ] {
        let object = normalize(&host_object(&[], &[], &[(name, entries)]), CUID).unwrap();
        assert_eq!(symbols(&object), [registrar]);
        assert_eq!(section(&object, name), None);
        let file = File::parse(&*object).unwrap();
        let table = file.section_by_name("hip_entries_c0de").unwrap();
        assert_eq!(table.data().unwrap(), entries);
        let sh_flags = SHF_ALLOC | SHF_GNU_RETAIN;
        assert_eq!(table.flags(), SectionFlags::Elf { sh_flags });
        assert_eq!(entry_table(&object, CUID), Some(layout));
        assert!(needs_bundle(&object, CUID));
    }
}

#[test]
fn a_table_that_would_be_registered_wrongly_is_refused() {
    let error = |name, entries: &[u8]| {
        let object = host_object(&[], &[], &[(name, entries)]);
        normalize(&object, CUID).unwrap_err().to_string()
    };
    let mut future = entry();
    future[8] = 2;
    assert!(error("llvm_offload_entries", &future).contains("does not know"));
    assert!(error("llvm_offload_entries", &entry()[..48]).contains("does not know"));
    let mut other_language = entry();
    other_language[10] = 16;
    assert!(error("llvm_offload_entries", &other_language).contains("kind of entry"));
    let mut managed = [0; 32];
    managed[24] = 1;
    assert!(error("hip_offloading_entries", &managed).contains("`__managed__`"));
}

#[test]
fn a_foreign_objects_device_code_is_dropped() {
    let names = [
        ".llvm.offloading",
        "__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx90a",
    ];
    let object = host_object(&[], &[], &names.map(|name| (name, &b"bitcode"[..])));
    let object = normalize(&object, CUID).unwrap();
    assert_eq!(names.map(|name| section(&object, name)), [None, None]);
    assert_eq!(section(&object, ".dropped"), Some(&[][..]));
}

#[test]
fn registration_code_and_bundle_define_all_that_a_unit_needs() {
    let undefined = ["bundle_UNIT", "handle_UNIT", "start_UNIT", "stop_UNIT"];
    let template = host_object(&["registrar_UNIT"], &undefined, &[]);
    let registration = registration::member(&template, Layout::Version1, CUID).unwrap();
    assert_eq!(
        symbols(&registration.bytes),
        [
            "D __hip_register_v1_c0de",
            "U __hip_fatbin_c0de",
            "U __hip_gpubin_handle_c0de",
            "U __start_hip_entries_c0de",
            "U __stop_hip_entries_c0de"
        ]
    );

    let cuids = [CUID, "beef"].map(String::from);
    let embedded = embed(EM_X86_64, &|_| Binding::Weak, &cuids, b"bundle").bytes;
    assert_eq!(
        symbols(&embedded),
        [
            "W __hip_fatbin_c0de",
            "W __hip_gpubin_handle_c0de",
            "W __hip_fatbin_beef",
            "W __hip_gpubin_handle_beef"
        ]
    );
    let file = File::parse(&*embedded).unwrap();
    let bundle = file.section_by_name(".hip_fatbin").unwrap();
    assert_eq!(
        (bundle.data().unwrap(), bundle.align()),
        (&b"bundle"[..], 4096)
    );
    let home = |name| file.symbol_by_name(name).unwrap().section_index();
    assert_eq!(home("__hip_fatbin_beef"), Some(bundle.index()));
    assert_eq!(
        home("__hip_gpubin_handle_c0de"),
        home("__hip_gpubin_handle_beef")
    );
}
