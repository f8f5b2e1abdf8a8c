//! The comparisons must be able to say no, and must accept what a smaller link rightly changes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use hip_tests::{Project, Toolchain};

use super::builds;
use super::compare::{self, Descriptors};
use super::program::Program;
use super::settings::Settings;

const ARCH: &str = "gfx90a";

/// Clang 15 gives every kernel that makes a call the LDS of all the functions in its link.
const CALLER: &str = "#include <hip/hip_runtime.h>
    static __attribute__((noinline)) __device__ int keep(int x) {
      volatile __shared__ int tile[64];
      return tile[x] = x;
    }
    __global__ void NAME(int* out) { *out = keep(*out); }";

/// `CLANG` makes one of the two programs wrong in its values, registrations and descriptors.
const MAIN: &str = r#"
    __device__ int table[1 + CLANG];
    __global__ void leaf(int* out) {
      volatile __shared__ int tile[16 + CLANG];
      *out = tile[*out] = 1;
    }
    int main() { dprintf(1, "%d\n", CLANG); }"#;

fn build(project: &mut Project, value_for_clang: u8) -> [PathBuf; 2] {
    let sources = ["kernels/a.hip", "kernels/b.hip"].map(String::from);
    let texts = [
        CALLER.replace("NAME", "first") + MAIN,
        CALLER.replace("NAME", "second"),
    ];
    let mut settings = Settings::plain(ARCH);
    settings.call(
        "define",
        "CLANG=0",
        &[&format!("-DCLANG={value_for_clang}")],
    );
    sources.iter().for_each(|it| settings.call("file", it, &[]));
    let program = Program {
        settings,
        files: sources.iter().cloned().zip(texts).collect(),
        sources: sources.into(),
        features: Vec::new(),
    };
    builds::write(project, &program);
    let ours = builds::with_hip_build(project, &program).executable();
    [ours, builds::with_clang(project, &program).unwrap()]
}

#[track_caller]
fn assert_fails<T>(complaint: &str, check: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(check)).err();
    let message = panic.expect("it passed").downcast::<String>().unwrap();
    assert!(message.starts_with(complaint), "{message}");
}

#[test]
fn differences_are_told_from_smaller_links() {
    let toolchain = Toolchain::System;
    let mut project = Project::fixture(toolchain, "differential");
    let [ours, clangs] = build(&mut project, 0).map(|it| compare::record(toolchain, &it));
    compare::assert_same_registrations(&ours, &clangs, &[ARCH]);
    let counts = compare::assert_same_descriptors(&ours, &clangs, ARCH, &Vec::new);
    assert_eq!(
        counts,
        Descriptors {
            equal: 1,
            smaller: 2,
            as_without_rdc: 0
        }
    );
    assert_fails("the descriptors of `_Z5firstPi`", || {
        compare::assert_same_descriptors(&clangs, &ours, ARCH, &Vec::new)
    });

    let files = build(&mut project, 1);
    assert_fails("the values differ", || {
        compare::assert_same_values(toolchain, ARCH, &files[0], &files[1])
    });
    let [ours, clangs] = files.map(|it| compare::record(toolchain, &it));
    assert_fails("the registrations differ", || {
        compare::assert_same_registrations(&ours, &clangs, &[ARCH]);
    });
    assert_fails("the descriptors of `_Z4leafPi`", || {
        compare::assert_same_descriptors(&ours, &clangs, ARCH, &Vec::new)
    });
}
