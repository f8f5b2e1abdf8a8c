//! A library after its device link and before bundling: the form that a prebuilt pack stores.

use hip_toolchain::arch::TargetId;

use crate::object::archive::Member;
use crate::session::GroupLayout;

/// Host objects, and code objects that are still apart, so that any subset of archs can be bundled.
pub struct Linked {
    pub members: Vec<Member>,
    /// One for each link group.
    pub images: Vec<Image>,
    pub layout: GroupLayout,
    /// The compiler's version line.
    pub compiler: String,
    /// For bindings, the sources' signatures as JSON.
    pub signatures: Vec<String>,
}

/// One link group's device code.
pub struct Image {
    /// The group's first file, for messages.
    pub name: String,
    /// The CUIDs of the units whose host code registers this image.
    pub registered_by: Vec<String>,
    /// A module has an empty one for each arch that `only_archs` leaves it out of.
    pub code_objects: Vec<(TargetId, Vec<u8>)>,
}

impl Image {
    /// Returns the code object of an arch, which is empty if there is none.
    pub fn code_object(&self, arch: &TargetId) -> &[u8] {
        let found = self.code_objects.iter().find(|(target, _)| target == arch);
        found.map_or(&[], |(_, code)| code)
    }
}
