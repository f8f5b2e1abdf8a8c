//! The kinds of job in a build: how each is named, and which goes first.

use std::fmt;
use std::sync::Arc;

use hip_toolchain::Result;
use hip_toolchain::arch::TargetId;
use hip_toolchain::report::{self, JobKind};

use crate::engine::inputs::Inputs;
use crate::engine::job::{self, Context, KeyPart, Product};
use crate::engine::runner::Run;

pub type Job = job::Job<Label>;

/// A job's name in progress lines and in the report.
pub struct Label {
    kind: JobKind,
    subject: String,
    arch: Option<String>,
}

impl Label {
    /// `subject` is a source file, a list of headers, or the first file of a link group.
    pub fn new(kind: JobKind, subject: &str, arch: Option<&TargetId>) -> Self {
        Self {
            kind,
            subject: subject.to_owned(),
            arch: arch.map(TargetId::to_string),
        }
    }

    /// A job of this name. `size` estimates its duration, on any scale that jobs of its kind share.
    pub fn job(
        self,
        size: u64,
        key: Vec<KeyPart>,
        inputs: &Arc<Inputs>,
        work: impl FnOnce(&Context) -> Result<Product> + Send + 'static,
    ) -> Job {
        Job {
            priority: self.priority(size),
            name: self,
            key,
            inputs: Arc::clone(inputs),
            after: None,
            work: Box::new(work),
        }
    }

    /// Jobs that others wait for go first, and within a kind long ones go before short ones.
    /// Nothing waits for a host pass, so those fill the gaps.
    fn priority(&self, size: u64) -> u64 {
        const SIZE_BITS: u32 = 56;
        let rank: u64 = match self.kind {
            JobKind::Preprocess => 6,
            JobKind::Precompile if self.arch.is_some() => 5,
            JobKind::Precompile => 4,
            JobKind::Device | JobKind::Compile => 3,
            JobKind::Link | JobKind::Compress => 2,
            JobKind::Host | JobKind::Signatures => 1,
        };
        rank << SIZE_BITS | size.min((1 << SIZE_BITS) - 1)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, arch) = (&self.subject, self.arch.as_deref());
        let pass = arch.unwrap_or("host");
        match self.kind {
            JobKind::Preprocess => write!(f, "preprocessing {subject} ({pass})"),
            JobKind::Precompile => write!(f, "precompiling {subject} ({pass})"),
            JobKind::Host | JobKind::Device => write!(f, "{subject} ({pass})"),
            JobKind::Compile => f.write_str(subject),
            JobKind::Link => write!(f, "linking {subject} ({})", arch.unwrap_or("all archs")),
            JobKind::Compress => write!(f, "compressing {subject}"),
            JobKind::Signatures => write!(f, "signatures of {subject} ({pass})"),
        }
    }
}

pub fn for_report(run: Run<Label>) -> report::Job {
    report::Job {
        kind: run.name.kind,
        subject: run.name.subject,
        arch: run.name.arch,
        reason: run.reason.to_string(),
        start_us: run.start.as_micros() as u64,
        duration_us: run.duration.as_micros() as u64,
        lane: run.lane,
        failed: run.failed,
    }
}
