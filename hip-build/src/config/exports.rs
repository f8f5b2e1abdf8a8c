//! What a crate with a `links` key tells the build scripts of the crates that depend on it.
//!
//! A device library exports its sources and flags, not bitcode, so that each user can compile it for
//! its own archs. Where the lists agree, that is a hit in the library's cache.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::Platform;
use hip_toolchain::format::json;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, Result, json_struct};

use super::library::Library;

/// The version of [`Export`]'s format.
pub const FORMAT: u32 = 3;

/// The prefix of the metadata keys whose values are paths of export files.
pub const KEY_PREFIX: &str = "hip_build_export_";

/// One library's exports.
#[derive(Clone, Debug)]
pub struct Export {
    pub format: u32,
    /// The file that this export is stored in.
    pub path: Utf8PathBuf,
    pub package: String,
    pub version: String,
    pub package_dir: Utf8PathBuf,
    pub out_dir: Utf8PathBuf,
    pub includes: Vec<Utf8PathBuf>,
    /// The export files of its own dependencies. Cargo passes metadata only to direct dependents,
    /// so these lead to the indirect ones.
    pub imports: Vec<Utf8PathBuf>,
    pub device: Option<DeviceLibrary>,
}

json_struct!(Export {
    format,
    path,
    package,
    version,
    package_dir,
    out_dir,
    includes,
    imports,
    device
});

/// Device code for other crates to link with.
///
/// It is exported as sources and flags, not as bitcode, so that each user can have its own archs.
#[derive(Clone, Debug)]
pub struct DeviceLibrary {
    pub library: Library,
    pub platform: Platform,
    pub archive: Utf8PathBuf,
    /// Whether its bundles contain, and so override, device variables of a library that it depends
    /// on.
    pub takes_over_state: bool,
    /// For each of its link groups, the IDs of the files whose kernels and variables are in that
    /// group.
    pub groups: Vec<Vec<String>>,
    /// The IDs of its own files whose host code registers kernels or variables.
    pub registering: Vec<String>,
}

json_struct!(DeviceLibrary {
    library,
    platform,
    archive,
    takes_over_state,
    groups,
    registering
});

/// Reads the exports of all direct and indirect dependencies. Each comes before those that it
/// depends on.
pub fn imports(env: &Env) -> Result<Vec<Export>> {
    let marker = format!("_{}", KEY_PREFIX.to_ascii_uppercase());
    let mut exports = Vec::new();
    for (name, path) in env.iter() {
        if name.starts_with("DEP_") && name.contains(&marker) {
            visit(path.into(), &mut exports)?;
        }
    }
    exports.reverse();
    Ok(exports)
}

fn visit(path: &Utf8Path, exports: &mut Vec<Export>) -> Result<()> {
    if exports.iter().any(|export| export.path == path) {
        return Ok(());
    }
    let export = json::from_slice::<Export>(&files::read(path)?);
    let export = export.filter(|export| export.format == FORMAT).ok_or_else(|| {
        Error::new(ErrorKind::Config, format!("`{path}` was written by another version of hip-build"))
            .help("crates that share device code need the same version: see `cargo tree -i hip-build -e build`")
    })?;
    for import in &export.imports {
        visit(import, exports)?;
    }
    exports.push(export);
    Ok(())
}
