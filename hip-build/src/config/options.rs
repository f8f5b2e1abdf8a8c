//! What the build script asked for, unchecked.

use std::path::PathBuf;

use hip_toolchain::selection::FromBuilder;

/// The state of a `Build`, whose methods document the fields.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub files: Vec<PathBuf>,
    pub dirs: Vec<PathBuf>,
    pub extensions: Option<Vec<String>>,
    pub excluded: Vec<PathBuf>,
    pub file_options: Vec<(PathBuf, FileOptions)>,
    pub includes: Vec<PathBuf>,
    pub exported_includes: Vec<PathBuf>,
    pub device_archives: Vec<PathBuf>,
    pub precompile: Vec<PathBuf>,
    /// What a file can add to, or replace.
    pub all_files: FileOptions,
    pub std: Option<String>,
    pub link_flags: Vec<String>,
    pub opt_level: Option<u32>,
    pub debug: Option<bool>,
    pub device_debug: bool,
    pub warnings: Option<bool>,
    pub selection: FromBuilder,
    pub ptx: bool,
    pub cudart: Option<String>,
    pub no_rdc: bool,
    pub compress: bool,
    pub exported_kernels: Option<Vec<String>>,
    pub no_cache: bool,
    pub no_precompiled_headers: bool,
    pub no_link_groups: bool,
    pub launcher: Option<PathBuf>,
    pub bindings: bool,
    pub rpath: bool,
    pub no_cargo_metadata: bool,
    pub no_cargo_warnings: bool,
}

/// The options that files of one library can differ in.
#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    pub defines: Vec<String>,
    pub flags: Vec<String>,
    /// Those of `flags` that are dropped if the compiler refuses them.
    pub optional_flags: Vec<String>,
    pub host_flags: Vec<String>,
    pub device_flags: Vec<String>,
    pub fast_math: Option<bool>,
    pub only_archs: Option<Vec<String>>,
    /// The arguments of `instantiate`.
    pub instances: Vec<(String, String)>,
}

impl FileOptions {
    pub fn define(&mut self, name: &str, value: Option<&str>) {
        let definition = value.map_or_else(|| name.to_owned(), |value| format!("{name}={value}"));
        self.defines.push(definition);
    }

    pub fn flag_if_supported(&mut self, flag: String) {
        self.optional_flags.push(flag.clone());
        self.flags.push(flag);
    }

    /// Adds options that outrank these. A macro that both define gets only the later value.
    pub fn add(&mut self, later: &Self) {
        let is_same = |a: &str, b: &str| a.split('=').next() == b.split('=').next();
        (self.defines).retain(|old| !later.defines.iter().any(|new| is_same(old, new)));
        self.defines.extend_from_slice(&later.defines);
        self.flags.extend_from_slice(&later.flags);
        self.optional_flags.extend_from_slice(&later.optional_flags);
        self.host_flags.extend_from_slice(&later.host_flags);
        self.device_flags.extend_from_slice(&later.device_flags);
        self.instances.extend_from_slice(&later.instances);
        self.fast_math = later.fast_math.or(self.fast_math);
        if let Some(archs) = &later.only_archs {
            (self.only_archs.get_or_insert_default()).extend_from_slice(archs);
        }
    }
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
    /// A module for each source.
    Modules,
}

impl Output {
    /// Whether it is device code alone, in one module or in several.
    pub fn is_device_only(self) -> bool {
        matches!(self, Self::Module | Self::Modules)
    }
}
