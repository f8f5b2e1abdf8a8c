//! Where a build's results go.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::report;
use hip_toolchain::support::files;

use super::options::Output;

const MODULE_SUFFIX: &str = ".hipfb";
/// Follows the whole name of a module's file.
pub const PTX_SUFFIX: &str = ".ptx";

pub struct Paths {
    pub out_dir: Utf8PathBuf,
    /// The name given to `compile`.
    pub name: String,
    pub kind: Output,
    /// The archive, the module or the folder of modules.
    pub output: Utf8PathBuf,
    /// Not `NAME.rs`, which is what scripts call their own generated code.
    pub index: Utf8PathBuf,
    /// What `hip_launch::include_kernels!` includes.
    pub bindings: Utf8PathBuf,
}

impl Paths {
    pub fn new(out_dir: &Utf8Path, name: &str, kind: Output) -> Self {
        let output = out_dir.join(match kind {
            Output::Library | Output::DeviceLibrary => format!("lib{name}.a"),
            Output::Module => format!("{name}{MODULE_SUFFIX}"),
            Output::Modules => name.to_owned(),
        });
        Self {
            out_dir: out_dir.to_owned(),
            name: name.to_owned(),
            kind,
            output,
            index: out_dir.join(format!("{name}.hip.rs")),
            bindings: out_dir.join(format!("{name}.bindings.rs")),
        }
    }

    /// The path that the builder's method returns.
    pub fn returned(self) -> Utf8PathBuf {
        match self.kind {
            Output::Modules => self.index,
            _ => self.output,
        }
    }

    /// A module's file, relative to `OUT_DIR`.
    pub fn module(&self, name: &str) -> String {
        match self.kind {
            Output::Modules => format!("{}/{name}{MODULE_SUFFIX}", self.name),
            _ => format!("{name}{MODULE_SUFFIX}"),
        }
    }

    /// Removes what an earlier build of this name has written, except its bindings, which keep their
    /// time if they come out the same.
    pub fn remove(&self) {
        let _ = fs::remove_file(&self.index);
        let _ = fs::remove_file(report::path(&self.out_dir, &self.name));
        match self.kind {
            Output::Modules => remove_modules(&self.output),
            _ => _ = fs::remove_file(&self.output),
        }
    }
}

/// The folder may also hold the script's own files, such as generated sources.
fn remove_modules(folder: &Utf8Path) {
    for name in files::names_in(folder) {
        let path = folder.join(&name);
        if path.is_dir() && !path.is_symlink() {
            remove_modules(&path);
        } else if name.trim_end_matches(PTX_SUFFIX).ends_with(MODULE_SUFFIX) {
            let _ = fs::remove_file(path);
        }
    }
}
