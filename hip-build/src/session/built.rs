//! What a back end returns.

use camino::Utf8PathBuf;
use hip_toolchain::arch::Arch;
use hip_toolchain::support::PushAll;

use crate::object::archive::Member;

/// A finished library or module, not yet written.
pub struct Built {
    pub content: Content,
    /// The archs in force.
    pub archs: Vec<Arch>,
    /// Where the linker finds the GPU runtime.
    pub runtime_folders: Vec<Utf8PathBuf>,
    /// Where a program has to look for the install's shared libraries.
    pub run_path: Option<Utf8PathBuf>,
    /// The runtime's libraries, in the syntax of `cargo::rustc-link-lib`.
    pub runtime_libraries: Vec<String>,
    pub layout: GroupLayout,
    /// For bindings, the sources' signatures as JSON.
    #[cfg_attr(not(feature = "bindings"), expect(dead_code))]
    pub signatures: Vec<String>,
}

/// The libraries that flags make host code need, such as a sanitizer's.
#[derive(Default)]
pub struct HostRuntimes {
    /// The folder that has them all.
    pub folder: Option<Utf8PathBuf>,
    /// Their names for `-l`.
    pub libraries: Vec<String>,
    /// The objects that make a link take what they need to start.
    pub members: Vec<Member>,
}

impl HostRuntimes {
    pub fn add_to(self, built: &mut Built) {
        built.runtime_folders.push_all(self.folder);
        // Without `static=`, an archive is left to the final link, so that a program has only one.
        built.runtime_libraries.extend(self.libraries);
        if let Content::Archive(members) = &mut built.content {
            members.extend(self.members);
        }
    }
}

/// What is written.
pub enum Content {
    Archive(Vec<Member>),
    /// The one module, or one for each of the library's sources in order.
    Modules(Vec<Module>),
}

/// Device code alone. It has none if `only_archs` has left no arch.
#[derive(Default)]
pub struct Module {
    pub bytes: Vec<u8>,
    pub archs: Vec<Arch>,
    /// The PTX of its oldest arch that has any.
    pub ptx: Option<Vec<u8>>,
}

/// Which bundle holds each unit's kernels and variables, by the units' CUIDs. A later build that
/// uses this library's host objects has to keep to it.
#[derive(Clone, Debug, Default)]
pub struct GroupLayout {
    /// For each link group, the units that it owns.
    pub groups: Vec<Vec<String>>,
    /// The library's own units whose host code registers kernels or variables.
    pub registering: Vec<String>,
}
