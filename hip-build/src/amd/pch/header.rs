//! A precompiled header, as jobs store it.

use hip_toolchain::Result;
use hip_toolchain::support::CollectVec;

use crate::engine::cache::Blob;
use crate::engine::job::{Artifact, Name, Outcome, Product};

/// Clang's file. It is absent if not even the base would be safe to use.
pub const HEADER: Name = Name("header");
/// The header that it is chained onto. Clang stores that one's path, which must be the same wherever
/// the cache is, so it gets the file as [`LENT_FILE`](hip_toolchain::support::process::LENT_FILE).
pub const LOWER: Name = Name("lower");
/// The files in both, one on each line.
pub const FILES: Name = Name("files");
/// Why the header does not hold what was wanted. Then it holds the base.
pub const REASON: Name = Name("reason");

#[derive(Clone)]
pub struct Header {
    pub blob: Blob,
    pub lower: Option<Blob>,
    pub files: Vec<String>,
    /// The warnings that parsing the files caused.
    pub warnings: String,
}

impl Header {
    pub fn load(outcome: &Outcome) -> Result<Option<Self>> {
        let Some(blob) = outcome.optional_output(HEADER) else {
            return Ok(None);
        };
        let files = outcome.output(FILES)?.read_text()?;
        Ok(Some(Self {
            blob: blob.clone(),
            lower: outcome.optional_output(LOWER).cloned(),
            files: files.lines().map(str::to_owned).collect_vec(),
            warnings: outcome.diagnostics.clone(),
        }))
    }

    /// Makes a base's header the result of another job too.
    pub fn pass_on(self, product: &mut Product) -> Result<()> {
        let files = self.files.join("\n").into_bytes();
        product
            .outputs
            .push((HEADER, Artifact::Bytes(self.blob.read()?)));
        product.outputs.push((FILES, Artifact::Bytes(files)));
        product.diagnostics = self.warnings;
        Ok(())
    }
}
