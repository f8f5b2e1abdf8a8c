//! The parsers on damaged and hostile files. None of this needs a toolchain.

mod allocations;
mod exercise;
mod limits;
mod properties;

/// The names of the real files that `tests/samples/make` wrote.
const SAMPLES: [&str; 8] = [
    "archive.a",
    "compressed.hipfb",
    "gfx906.co",
    "new-driver.o",
    "new-driver.so",
    "nvidia.o",
    "old-driver.o",
    "old-driver.so",
];

fn sample(name: &str) -> Vec<u8> {
    let folder = env!("CARGO_MANIFEST_DIR");
    std::fs::read(format!("{folder}/tests/samples/files/{name}")).unwrap()
}
