//! This crate's files, for `cargo hip new --vendor`. A build script could list them, but every user
//! would have to compile it.

macro_rules! files {
    ($($path:literal)*) => {
        &[$(($path, include_bytes!(concat!("../", $path)))),*]
    };
}

/// The files by their relative paths.
pub const SOURCE_FILES: &[(&str, &[u8])] = files! {
    "Cargo.toml" "LICENSE-APACHE" "LICENSE-MIT" "src/arch.rs" "src/buffer.rs" "src/code.rs"
    "src/device.rs" "src/element.rs" "src/error.rs" "src/half.rs" "src/kernel.rs" "src/launch.rs"
    "src/lib.rs" "src/macros.rs" "src/pointer.rs" "src/runtime/calls.rs" "src/runtime/cuda.rs"
    "src/runtime/hip.rs" "src/runtime/library.rs" "src/runtime/mod.rs" "src/source_files.rs"
    "src/stream.rs" "src/variable.rs"
};
