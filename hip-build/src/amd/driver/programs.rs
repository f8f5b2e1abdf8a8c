//! Identifies the toolchain's programs once in a build, however many passes use them.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::CollectVec;

use crate::digest::Digest;
use crate::engine::inputs::Inputs;
use crate::session::tool;

#[derive(Default)]
pub struct Programs(Vec<(Vec<Utf8PathBuf>, Digest)>);

impl Programs {
    /// See [`tool::identify`].
    pub fn identify(&mut self, inputs: &Inputs, programs: &[&Utf8Path]) -> Digest {
        if let Some((_, digest)) = self.0.iter().find(|(known, _)| known == programs) {
            return digest.clone();
        }
        let digest = tool::identify(inputs, programs);
        let paths = programs.iter().map(|path| path.to_path_buf());
        self.0.push((paths.collect_vec(), digest.clone()));
        digest
    }
}
