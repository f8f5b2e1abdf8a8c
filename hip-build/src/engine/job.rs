//! A job, and how its result is stored and found again.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use camino::Utf8PathBuf;
use hip_toolchain::Result;
use hip_toolchain::report::JobKind;
use hip_toolchain::support::digest::Digest;

use super::cache::{Blob, Cache};
use super::inputs::{DAMAGED, InputSet, Inputs, Stale};

/// Names a job to people. It is no part of the key.
#[derive(Clone, Debug)]
pub struct Label {
    pub kind: JobKind,
    pub subject: String,
    pub arch: Option<String>,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = self.arch.as_deref().unwrap_or("host");
        match self.kind {
            JobKind::Precompile => write!(f, "precompiling {} ({detail})", self.subject),
            JobKind::Host | JobKind::Device => write!(f, "{} ({detail})", self.subject),
            JobKind::Compile => f.write_str(&self.subject),
            JobKind::Link => write!(
                f,
                "linking {} ({})",
                self.subject,
                self.arch.as_deref().unwrap_or("all archs")
            ),
            JobKind::Compress => write!(f, "compressing {}", self.subject),
        }
    }
}

/// One ingredient of a key. The same list gives the key and explains a miss.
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

/// A handle to a job that a runner has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobId(pub(super) usize);

/// What a job is given when it runs.
pub struct Workspace {
    /// An empty folder, deleted afterwards.
    pub scratch: Utf8PathBuf,
    pub started: SystemTime,
    /// The result of [`Job::after`].
    pub prerequisite: Option<Arc<Outcome>>,
}

pub type Work = Box<dyn FnOnce(&Workspace) -> Result<Product> + Send>;

/// A step of the build.
pub struct Job {
    pub label: Label,
    /// What is known to decide the result before the job runs.
    pub key: Vec<KeyPart>,
    /// Checks what only running it reveals, such as the headers that it reads.
    pub inputs: Arc<Inputs>,
    /// A job that must end first, and that is needed only if this one has to run.
    pub after: Option<JobId>,
    /// A guess at its length, comparable among jobs of its kind.
    pub weight: u64,
    pub work: Work,
}

/// An output on its way into the cache.
pub enum Artifact {
    File(Utf8PathBuf),
    Bytes(Vec<u8>),
}

/// What a job makes.
#[derive(Default)]
pub struct Product {
    pub outputs: Vec<Artifact>,
    pub input_sets: Vec<InputSet>,
    /// The tool's warnings, shown again on each hit.
    pub diagnostics: String,
    /// Set if the same inputs may not give this result again.
    pub volatile: bool,
}

/// A job's result, fresh or cached.
#[derive(Debug)]
pub struct Outcome {
    pub outputs: Vec<Blob>,
    pub input_sets: Vec<Digest>,
    pub diagnostics: String,
}

impl Job {
    pub(super) fn key_digest(&self) -> Digest {
        // How a job treats a tool's output can change with any commit.
        let mut text = [env!("SOURCE_HASH"), hip_toolchain::SOURCE_HASH, " "].concat();
        for part in &self.key {
            text.push_str(part.digest.as_str());
        }
        Digest::of(text.as_bytes())
    }
}

/// A record has a line for each recent result: `input sets;outputs;diagnostics`, all as digests.
const RESULTS_PER_RECORD: usize = 8;

/// Finds a result whose inputs still hold. The error says why the newest one does not, if any exists.
pub(super) fn look_up(key: &Digest, inputs: &Inputs) -> Result<Outcome, Option<Stale>> {
    let mut first_reason = None;
    for record in inputs.cache.records(key) {
        for line in record.lines() {
            match restore(line, inputs) {
                Ok(outcome) => return Ok(outcome),
                Err(reason) => first_reason = first_reason.or(Some(reason)),
            }
        }
    }
    Err(first_reason)
}

fn restore(line: &str, inputs: &Inputs) -> Result<Outcome, Stale> {
    let mut fields = line.split(';').map(|field| {
        let digests = field.split_terminator(',').map(Digest::parse);
        digests.collect::<Option<Vec<Digest>>>()
    });
    let mut next_field = || fields.next().flatten().ok_or(DAMAGED);
    let input_sets = next_field()?;
    input_sets.iter().try_for_each(|set| inputs.check(set))?;
    let outputs = next_field()?
        .iter()
        .map(|digest| inputs.cache.blob(digest))
        .collect::<Option<_>>();
    let diagnostics = next_field()?
        .iter()
        .map(|digest| inputs.cache.text(digest))
        .collect::<Option<_>>();
    Ok(Outcome {
        outputs: outputs.ok_or(DAMAGED)?,
        input_sets,
        diagnostics: diagnostics.ok_or(DAMAGED)?,
    })
}

/// Stores a product. The record comes last, so that it never names what is not there yet.
pub(super) fn save(key: &Digest, product: Product, inputs: &Inputs) -> Result<Outcome> {
    let cache = &inputs.cache;
    let outputs = product.outputs.iter().map(|artifact| match artifact {
        Artifact::File(path) => cache.put_file(path),
        Artifact::Bytes(bytes) => cache.put_bytes(bytes),
    });
    let outputs = outputs.collect::<Result<_>>()?;
    for set in &product.input_sets {
        cache.put_text_once(&set.digest, &set.text)?;
        inputs.accept(set);
    }
    let outcome = Outcome {
        outputs,
        input_sets: product
            .input_sets
            .into_iter()
            .map(|set| set.digest)
            .collect(),
        diagnostics: product.diagnostics,
    };
    if !product.volatile {
        add_to_record(key, &outcome, cache)?;
    }
    Ok(outcome)
}

fn add_to_record(key: &Digest, outcome: &Outcome, cache: &Cache) -> Result<()> {
    let diagnostics = match outcome.diagnostics.as_str() {
        "" => String::new(),
        text => cache.put_bytes(text.as_bytes())?.digest.to_string(),
    };
    let sets: Vec<&str> = outcome.input_sets.iter().map(Digest::as_str).collect();
    let outputs: Vec<&str> = outcome
        .outputs
        .iter()
        .map(|blob| blob.digest.as_str())
        .collect();
    let same_inputs = format!("{};", sets.join(","));
    let mut body = format!("{same_inputs}{};{diagnostics}\n", outputs.join(","));
    let old = cache.records(key).next().unwrap_or_default();
    let others = old
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(&same_inputs));
    body.extend(others.take(RESULTS_PER_RECORD - 1));
    cache.put_record(key, &body);
    Ok(())
}
