//! The dependencies that a job discovers as it runs, which its key cannot hold.
//!
//! Each is a [`Fact`] about a file. Facts come in sets that are stored by content, so a large set
//! that many jobs share is read and checked once in a build.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::sync::{Arc, Mutex};

use hip_toolchain::support::env::Env;
use hip_toolchain::support::{CollectVec, SortedSet, lock};

use super::cache::Cache;
use super::snapshot::{Found, Snapshot};
use crate::digest::Digest;
use crate::roots::Roots;

/// One thing that was true when a job ran. Paths are portable: see [`Roots`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// The job read this file.
    Content(String, Digest),
    /// Nothing was at this path, and a file there would have changed the result.
    Absent(String),
    /// The job tested that this file exists, and did not read it.
    Present(String),
    /// The result holds this absolute path, which was that of the root with this name.
    RootAt(String, String),
    /// This file makes the tool use other files that it does not list. The result is always stale.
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
            _ if tag.starts_with('@') => Self::RootAt(path, tag[1..].to_owned()),
            "?" => Self::Untracked(path),
            digest => Self::Content(path, Digest::parse(digest)?),
        })
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Content(path, _)
            | Self::Absent(path)
            | Self::Present(path)
            | Self::RootAt(path, _)
            | Self::Untracked(path) => path,
        }
    }

    fn tag(&self) -> [&str; 2] {
        match self {
            Self::Content(_, digest) => ["", digest.as_str()],
            Self::Absent(_) => ["-", ""],
            Self::Present(_) => ["+", ""],
            Self::RootAt(_, name) => ["@", name],
            Self::Untracked(_) => ["?", ""],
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
    pub fn new(facts: &SortedSet<Fact>) -> Self {
        let mut text = String::new();
        for fact in facts {
            let [sign, word] = fact.tag();
            let _ = writeln!(text, "{sign}{word} {}", fact.path());
        }
        Self {
            digest: Digest::of(text.as_bytes()),
            text: text.into(),
        }
    }

    /// The set for a result that is valid only while the roots that hold these paths stay where they are.
    pub fn roots_of(roots: &Roots, paths: &[&str]) -> Self {
        let mut facts = SortedSet::new();
        for (name, folder) in paths.iter().filter_map(|path| roots.root_of(path)) {
            facts.insert(Fact::RootAt(folder.to_owned(), name.to_owned()));
        }
        Self::new(&facts)
    }
}

/// Why a stored result cannot be used. The strings are portable paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stale {
    Changed(String),
    Gone(String),
    Appeared(String),
    OtherCheckout(String),
    Untracked(String),
    /// The cache lacks a part of the result.
    Damaged,
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(path) => write!(f, "`{path}` changed"),
            Self::Gone(path) => write!(f, "`{path}` is gone"),
            Self::Appeared(path) => write!(f, "`{path}` appeared"),
            Self::OtherCheckout(path) => write!(f, "`{path}` is another checkout or `OUT_DIR`"),
            Self::Untracked(path) => write!(f, "`{path}` uses files that cannot be tracked"),
            Self::Damaged => f.write_str("its cache entry was pruned or damaged"),
        }
    }
}

/// Checks facts against one checkout.
pub struct Inputs {
    pub roots: Roots,
    pub snapshot: Arc<Snapshot>,
    pub cache: Arc<Cache>,
    pub env: Arc<Env>,
    /// For each set checked so far, the result.
    checked: Mutex<HashMap<Digest, Result<(), Stale>>>,
}

impl Inputs {
    pub fn new(roots: Roots, snapshot: Arc<Snapshot>, cache: Arc<Cache>, env: Arc<Env>) -> Self {
        Self {
            roots,
            snapshot,
            cache,
            env,
            checked: Mutex::default(),
        }
    }

    /// Checks that the facts of a stored set are still true. If they are, Cargo is told to watch its paths.
    pub fn check(&self, set: &Digest) -> Result<(), Stale> {
        if let Some(result) = lock(&self.checked).get(set) {
            return result.clone();
        }
        let text = self.cache.text(set).ok_or(Stale::Damaged);
        let result = text.and_then(|text| self.check_text(&text));
        lock(&self.checked).insert(set.clone(), result.clone());
        result
    }

    /// The set whose digest a record holds, if its facts are still true.
    pub fn recall(&self, record: &Digest) -> Option<InputSet> {
        let digest = Digest::parse(&self.cache.records(record).next()?)?;
        self.check(&digest).ok()?;
        let text = self.cache.text(&digest)?.into();
        Some(InputSet { digest, text })
    }

    /// As [`Inputs::check`], for a set that is not in a store.
    pub fn check_text(&self, text: &str) -> Result<(), Stale> {
        let mut facts = Vec::new();
        for line in text.lines() {
            facts.push(Fact::parse(line).ok_or(Stale::Damaged)?);
        }
        for fact in &facts {
            self.check_fact(fact)?;
        }
        self.watch(facts);
        Ok(())
    }

    /// Counts a set that a job has just produced as checked, and has Cargo watch its paths.
    pub fn accept(&self, set: &InputSet) {
        if lock(&self.checked).insert(set.digest.clone(), Ok(())) != Some(Ok(())) {
            self.watch_set(set);
        }
    }

    /// Has Cargo watch a set's paths.
    pub fn watch_set(&self, set: &InputSet) {
        self.watch(set.text.lines().filter_map(Fact::parse).collect_vec());
    }

    fn watch(&self, facts: Vec<Fact>) {
        for fact in facts
            .iter()
            .filter(|fact| !matches!(fact, Fact::RootAt(..)))
        {
            self.env.watch(self.roots.absolute(fact.path()));
        }
    }

    fn check_fact(&self, fact: &Fact) -> Result<(), Stale> {
        let path = self.roots.absolute(fact.path());
        let stale = match fact {
            Fact::Content(_, then) => match self.snapshot.digest(&path) {
                Some(now) if now == *then => return Ok(()),
                Some(_) => Stale::Changed,
                None => Stale::Gone,
            },
            Fact::Absent(_) if self.snapshot.look(&path) != Found::Nothing => Stale::Appeared,
            Fact::Present(_) if !self.snapshot.is_file(&path) => Stale::Gone,
            Fact::RootAt(_, name) if self.roots.root_of(&path) != Some((name, &path)) => {
                Stale::OtherCheckout
            }
            Fact::Untracked(_) => Stale::Untracked,
            _ => return Ok(()),
        };
        Err(stale(fact.path().to_owned()))
    }
}
