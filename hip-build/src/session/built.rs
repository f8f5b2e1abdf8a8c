//! What a back end returns.

use camino::Utf8PathBuf;
use hip_toolchain::arch::Arch;

use crate::object::archive::Member;

/// A finished library or module, not yet written.
pub struct Built {
    pub content: Content,
    pub archs: Vec<Arch>,
    /// Where the linker finds the GPU runtime.
    pub runtime_folders: Vec<Utf8PathBuf>,
    /// The runtime's libraries, in the syntax of `cargo::rustc-link-lib`.
    pub runtime_libraries: Vec<String>,
    pub layout: GroupLayout,
}

/// What goes into the output file.
pub enum Content {
    Archive(Vec<Member>),
    Module(Vec<u8>),
}

/// Which bundle holds each unit's kernels and variables, by the units' CUIDs. A later build that
/// uses this library's host objects has to keep to it.
#[derive(Clone, Debug)]
pub struct GroupLayout {
    /// For each link group, the units that it owns.
    pub groups: Vec<Vec<String>>,
    /// The library's own units whose host code registers kernels or variables.
    pub registering: Vec<String>,
}
