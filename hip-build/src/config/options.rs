//! What the build script asked for, unchecked.

use std::path::PathBuf;

/// The state of a `Build`, whose methods document the fields.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub files: Vec<PathBuf>,
    pub dirs: Vec<PathBuf>,
    pub includes: Vec<PathBuf>,
    pub exported_includes: Vec<PathBuf>,
    pub device_archives: Vec<PathBuf>,
    pub precompile: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub std: Option<String>,
    pub flags: Vec<String>,
    pub host_flags: Vec<String>,
    pub device_flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub opt_level: Option<u32>,
    pub debug: Option<bool>,
    pub device_debug: bool,
    pub fast_math: bool,
    pub warnings: Option<bool>,
    pub archs: Option<Vec<String>>,
    pub no_rdc: bool,
    pub compress: bool,
    pub exported_kernels: Option<Vec<String>>,
    pub no_cache: bool,
    pub no_precompiled_headers: bool,
    pub no_link_groups: bool,
    pub launcher: Option<PathBuf>,
}

/// What a build produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// A static library.
    Library,
    /// A static library whose device code dependent crates can link with.
    DeviceLibrary,
    /// Device code alone, to load at run time.
    Module,
}
