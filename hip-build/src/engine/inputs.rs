//! The facts about files on which a job's result rests, beyond those in its key.
//!
//! Facts come in sets that are stored by content. Most jobs share the big set of system headers,
//! so a build reads and checks it once.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::{Arc, Mutex};

use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::lock;

use super::cache::Cache;
use super::snapshot::{Found, Snapshot};
use crate::roots::Roots;

/// One thing that was true when a job ran. Paths are portable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// The job read this file.
    Content(String, Digest),
    /// A file here would have been read, or noticed.
    Absent(String),
    /// The job noticed this file without reading it.
    Present(String),
    /// The result holds the absolute path of the package.
    PackageAt(String),
    /// This file has the tool look at others that it does not list, so no set with it holds again.
    Untracked(String),
}

impl Fact {
    /// Reads a line of [`InputSet::text`].
    pub fn parse(line: &str) -> Option<Self> {
        let (tag, path) = line.split_once(' ')?;
        let path = path.to_owned();
        Some(match tag {
            "-" => Self::Absent(path),
            "+" => Self::Present(path),
            "@" => Self::PackageAt(path),
            "?" => Self::Untracked(path),
            digest => Self::Content(path, Digest::parse(digest)?),
        })
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Content(path, _)
            | Self::Absent(path)
            | Self::Present(path)
            | Self::PackageAt(path)
            | Self::Untracked(path) => path,
        }
    }

    fn tag(&self) -> &str {
        match self {
            Self::Content(_, digest) => digest.as_str(),
            Self::Absent(_) => "-",
            Self::Present(_) => "+",
            Self::PackageAt(_) => "@",
            Self::Untracked(_) => "?",
        }
    }
}

/// A set of facts in its stored form, one on each line.
#[derive(Clone, Debug)]
pub struct InputSet {
    pub digest: Digest,
    pub text: Arc<str>,
}

impl InputSet {
    pub fn new(facts: &BTreeSet<Fact>) -> Self {
        let mut text = String::new();
        for fact in facts {
            let _ = writeln!(text, "{} {}", fact.tag(), fact.path());
        }
        Self {
            digest: Digest::of(text.as_bytes()),
            text: text.into(),
        }
    }

    /// For a result that is of no use in another checkout.
    pub fn package_at(roots: &Roots) -> Self {
        Self::new(&BTreeSet::from([Fact::PackageAt(
            roots.package().to_string(),
        )]))
    }
}

/// Why a result cannot be used, as a phrase for `cargo hip explain`.
pub type Stale = String;

/// What to say when a store lacks part of an entry.
pub const DAMAGED: &str = "its cache entry was pruned or damaged";

/// Checks facts against one checkout.
pub struct Inputs {
    pub roots: Roots,
    pub snapshot: Arc<Snapshot>,
    pub cache: Arc<Cache>,
    pub env: Arc<Env>,
    verdicts: Mutex<HashMap<Digest, Result<(), Stale>>>,
}

impl Inputs {
    pub fn new(roots: Roots, snapshot: Arc<Snapshot>, cache: Arc<Cache>, env: Arc<Env>) -> Self {
        Self {
            roots,
            snapshot,
            cache,
            env,
            verdicts: Mutex::default(),
        }
    }

    /// Whether a stored set still holds. If it does, Cargo is told to watch its paths.
    pub fn check(&self, set: &Digest) -> Result<(), Stale> {
        if let Some(verdict) = lock(&self.verdicts).get(set) {
            return verdict.clone();
        }
        let text = self.cache.text(set).ok_or(DAMAGED.to_owned());
        let verdict = text.and_then(|text| self.check_text(&text));
        lock(&self.verdicts).insert(set.clone(), verdict.clone());
        verdict
    }

    /// As [`Inputs::check`], for a set that is not in a store.
    pub fn check_text(&self, text: &str) -> Result<(), Stale> {
        let facts: Vec<Fact> = text
            .lines()
            .map(Fact::parse)
            .collect::<Option<_>>()
            .ok_or(DAMAGED)?;
        facts.iter().try_for_each(|fact| self.check_fact(fact))?;
        self.watch(facts);
        Ok(())
    }

    /// Takes note of a set that a job has just made.
    pub fn accept(&self, set: &InputSet) {
        if lock(&self.verdicts).insert(set.digest.clone(), Ok(())) != Some(Ok(())) {
            self.watch(set.text.lines().filter_map(Fact::parse).collect());
        }
    }

    fn watch(&self, facts: Vec<Fact>) {
        for fact in facts
            .iter()
            .filter(|fact| !matches!(fact, Fact::PackageAt(_)))
        {
            self.env.watch(self.roots.absolute(fact.path()));
        }
    }

    fn check_fact(&self, fact: &Fact) -> Result<(), Stale> {
        let path = self.roots.absolute(fact.path());
        let change = match fact {
            Fact::Content(_, then) => match self.snapshot.digest(&path) {
                Some(now) if now == *then => return Ok(()),
                Some(_) => "changed",
                None => "is gone",
            },
            Fact::Absent(_) if self.snapshot.look(&path) != Found::Nothing => "appeared",
            Fact::Present(_) if !self.snapshot.is_file(&path) => "is gone",
            Fact::PackageAt(_) if path != self.roots.package() => "is another checkout",
            Fact::Untracked(_) => "uses files that cannot be tracked",
            _ => return Ok(()),
        };
        Err(format!("`{}` {change}", fact.path()))
    }
}
