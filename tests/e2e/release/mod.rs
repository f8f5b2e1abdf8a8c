//! What is released: the packages, and the manual.

mod installs;
mod manual;
mod terminal;

use std::fs;

use hip_tests::repository;

#[test]
fn both_crates_hash_their_source_with_the_same_script() {
    let script = |name| fs::read_to_string(repository().join(name).join("build.rs")).unwrap();
    assert_eq!(script("hip-build"), script("hip-toolchain"));
}
