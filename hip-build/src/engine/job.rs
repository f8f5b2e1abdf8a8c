//! A job, what it produces, and what its caller gets back.

use std::sync::Arc;
use std::time::SystemTime;

use camino::Utf8PathBuf;
use hip_toolchain::{Error, ErrorKind, Result};

use super::cache::Blob;
use super::inputs::{InputSet, Inputs};
use crate::digest::Digest;
use crate::ids::JobId;

/// A step of a build. Its name, of type `N`, is only ever displayed.
pub struct Job<N> {
    /// Tells the job from others in messages and from one build to the next. Not part of the key.
    pub name: N,
    /// Of the jobs that are ready, the one with the highest priority starts first.
    pub priority: u64,
    /// All that is known to affect the result before the job runs.
    pub key: Vec<KeyPart>,
    /// Checks the dependencies that only running the job reveals, such as the files it reads.
    pub inputs: Arc<Inputs>,
    /// A job that must finish first, and that is needed only if this one has to run.
    pub after: Option<JobId>,
    pub work: Work,
}

pub type Work = Box<dyn FnOnce(&Context) -> Result<Product> + Send>;

/// One ingredient of a key. Keys are kept in parts so that a miss can name the part that changed.
#[derive(Clone, Debug)]
pub struct KeyPart {
    /// Such as "the flags".
    pub name: String,
    pub digest: Digest,
}

impl KeyPart {
    pub fn new(name: impl Into<String>, digest: Digest) -> Self {
        Self {
            name: name.into(),
            digest,
        }
    }
}

/// What a job's closure is called with.
pub struct Context {
    /// An empty folder, deleted afterwards.
    pub scratch: Utf8PathBuf,
    pub started: SystemTime,
    /// The result of [`Job::after`].
    pub prerequisite: Option<Arc<Outcome>>,
}

/// Names one of a job's outputs or input sets. Records store it, so it has only letters and dashes.
#[derive(Clone, Copy, Debug)]
pub struct Name(pub &'static str);

/// An output that is not in the cache yet.
pub enum Artifact {
    /// A file in the scratch folder, which the cache moves away.
    File(Utf8PathBuf),
    Bytes(Vec<u8>),
}

/// What a job's closure returns.
#[derive(Default)]
pub struct Product {
    pub outputs: Vec<(Name, Artifact)>,
    /// The dependencies that the job discovered. A later build checks them in this order.
    pub input_sets: Vec<(Name, InputSet)>,
    /// The tool's warnings, which are shown again on each cache hit.
    pub diagnostics: String,
    /// Set if the same inputs may produce something else next time. The result is then not cached.
    pub volatile: bool,
}

impl Product {
    /// One output that depends on nothing but the job's key.
    pub fn single(name: Name, output: Artifact) -> Self {
        Self {
            outputs: vec![(name, output)],
            ..Self::default()
        }
    }
}

/// A job's result in the cache, whether the job has just run or ran in an earlier build.
#[derive(Debug)]
pub struct Outcome {
    pub(super) outputs: Vec<(String, Blob)>,
    pub(super) input_sets: Vec<(String, Digest)>,
    pub diagnostics: String,
}

impl Outcome {
    /// An output that the job always produces.
    pub fn output(&self, name: Name) -> Result<&Blob> {
        self.optional_output(name).ok_or_else(|| {
            let message = format!("a job's result has no output named `{}`", name.0);
            Error::new(ErrorKind::Io, message).help("this is a bug in hip-build")
        })
    }

    pub fn optional_output(&self, name: Name) -> Option<&Blob> {
        find(&self.outputs, name)
    }

    /// The digest under which the cache has an input set's text.
    pub fn input_set(&self, name: Name) -> Option<&Digest> {
        find(&self.input_sets, name)
    }
}

fn find<T>(named: &[(String, T)], wanted: Name) -> Option<&T> {
    let found = named.iter().find(|(name, _)| name == wanted.0);
    found.map(|(_, value)| value)
}
