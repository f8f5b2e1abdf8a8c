//! Has clang read a source with more text after it.

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use hip_toolchain::support::files;

use crate::amd::driver::to_front_end;
use crate::config::Config;
use crate::digest::Digest;
use crate::engine::job::KeyPart;
use crate::session::Library;

/// Clang reads a longer copy under the source's own name, so its messages, `__FILE__`, header
/// searches and precompiled headers are as they would be without it.
#[derive(Clone)]
pub struct Appendix {
    pub text: String,
    source: String,
    original: String,
    copy: Utf8PathBuf,
}

impl Appendix {
    /// `name` tells the copy from those that other texts need.
    pub fn new(config: &Config, library: &Library, source: &str, name: &str, text: String) -> Self {
        Self {
            text,
            source: source.to_owned(),
            original: library.config.roots.locate(source),
            copy: config.work_dir().join("appended").join(name),
        }
    }

    pub fn key(&self) -> Option<KeyPart> {
        let digest = || Digest::of(self.text.as_bytes());
        (!self.text.is_empty()).then(|| KeyPart::new("the instances or their types", digest()))
    }

    /// A job has to call this itself, so that it notices an edit of the source after its start.
    pub fn write(&self) -> Result<()> {
        if self.text.is_empty() {
            return Ok(());
        }
        let bytes = [&files::read(&self.original)?, self.text.as_bytes()].concat();
        files::write_if_changed(&self.copy, &bytes)
    }

    pub fn flags(&self) -> Vec<String> {
        let mapping = format!("{};{}", self.source, self.copy);
        match self.text.is_empty() {
            true => Vec::new(),
            false => to_front_end(["-remap-file", &mapping]),
        }
    }
}
