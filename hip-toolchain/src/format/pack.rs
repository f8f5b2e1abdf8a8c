//! The names of prebuilt packs. hip-build's `prebuilt/format.rs` reads and writes their content.

/// The folder of a package that holds its packs.
pub const FOLDER: &str = "hip-prebuilt";
/// The file extension of a pack.
pub const EXTENSION: &str = "hippack";
/// The environment variable that makes builds write packs, each into `VALUE/PACKAGE`.
pub const OUT_VARIABLE: &str = "HIP_BUILD_PACK_OUT";

/// The name of a library's pack in [`FOLDER`].
pub fn file_name(library: &str, triple: &str, is_release: bool) -> String {
    let profile = if is_release { "release" } else { "debug" };
    format!("{library}.{triple}.{profile}.{EXTENSION}")
}

/// The library that a [`file_name`] is for. Its name may have dots.
pub fn library_of(file_name: &str) -> Option<&str> {
    file_name.rsplitn(4, '.').nth(3)
}
