//! The second stage: plans the jobs of a build and has the engine run them.
//!
//! Only `amd` and `nvidia` know a vendor's tools; the rest serves both.

pub mod amd;
mod diagnostics;
mod headers;
mod keep;
mod link;
pub mod nvidia;
mod session;
mod tool;

use camino::Utf8PathBuf;
use hip_toolchain::arch::Arch;
pub use session::Session;

use crate::format::archive::Member;

/// What a back end hands to the last stage.
pub struct Built {
    pub content: Content,
    pub archs: Vec<Arch>,
    /// Where the GPU runtime is.
    pub library_folders: Vec<Utf8PathBuf>,
    /// Its libraries, in the syntax of `cargo::rustc-link-lib`.
    pub libraries: Vec<String>,
    pub residents: Residents,
}

impl Built {
    /// Whether the library has taken over state from one below it.
    pub fn has_claims(&self) -> bool {
        matches!(&self.content, Content::Archive(members) if link::Claims::are_among(members))
    }
}

/// What goes into the output file.
pub enum Content {
    Archive(Vec<Member>),
    Module(Vec<u8>),
}

/// Where a library's files have their kernels and variables. Dependent crates need to know.
#[derive(Clone, Debug, Default)]
pub struct Residents {
    /// For each link group, the IDs of the files that live there.
    pub groups: Vec<Vec<String>>,
    /// The IDs of the library's own files whose host code registers something.
    pub registering: Vec<String>,
}
