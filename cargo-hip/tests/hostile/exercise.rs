//! Everything that the verbs do to a file, for the property tests and the fuzzer.

use cargo_hip::binary::archs::slice::{self, Selection};
use cargo_hip::binary::archs::summary;
use cargo_hip::binary::container::Binary;
use cargo_hip::binary::{check, names};
use hip_toolchain::Result;
use hip_toolchain::arch::Wanted;

/// Panics if reading `bytes` does, or would put a control character on a terminal.
pub fn exercise(bytes: &[u8]) {
    let Some(binary) = checked(Binary::parse(bytes)) else {
        return;
    };
    binary.kpack.iter().for_each(assert_printable);
    binary.bundles.iter().for_each(assert_printable);
    checked(list(&binary));
    for total in checked(summary::by_arch(&binary)).into_iter().flatten() {
        assert_printable(total.arch);
    }
    if let Some(verdict) = checked(check::verify(&binary, None)) {
        verdict
            .gaps
            .iter()
            .for_each(|gap| assert_printable(&gap.message));
        verdict.notes.iter().for_each(assert_printable);
    }
    thin(&binary);
    if let Some(mut parts) = checked(slice::parts_of(&binary, "input")) {
        checked(slice::merge(&mut parts));
    }
}

fn list(binary: &Binary<'_>) -> Result<()> {
    binary.for_each_bundle(|_, entries| {
        for entry in entries {
            let resources = entry.with_code(|code| code.resources());
            for kernel in checked(resources).into_iter().flatten() {
                kernel
                    .arguments
                    .iter()
                    .for_each(|a| assert_printable(&a.kind));
            }
            for symbol in entry.with_code(|code| code.symbols())? {
                names::spellings(&symbol.name)
                    .iter()
                    .for_each(assert_printable);
            }
        }
        Ok(())
    })
}

fn thin(binary: &Binary<'_>) {
    let wanted = [Wanted {
        arch: "gfx906".parse().unwrap(),
        required: true,
    }];
    let mut thinned = Vec::new();
    let result = slice::rewrite(binary, Selection::Keep(&wanted), &mut thinned, "output");
    if checked(result).is_some() && slice::keeps_its_size(binary.kind) {
        assert_eq!(thinned.len(), binary.bytes.len());
    }
}

fn checked<T>(result: Result<T>) -> Option<T> {
    if let Err(error) = &result {
        assert_printable(error.message());
        error.remedies().iter().for_each(assert_printable);
    }
    result.ok()
}

fn assert_printable(text: impl std::fmt::Display) {
    let text = text.to_string();
    assert!(!text.contains(char::is_control), "{text:?}");
}
