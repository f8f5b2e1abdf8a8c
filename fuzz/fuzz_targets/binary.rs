//! Feeds any bytes to all that `inspect`, `nm`, `verify` and `lipo` do to a file.

#![no_main]

#[path = "../../cargo-hip/tests/hostile/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| exercise::exercise(bytes));
