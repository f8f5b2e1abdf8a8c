//! Turns the list of files that a compiler read into the facts that its result depends on.
//!
//! That list is not enough: the result also changes if a header appears earlier in the search path,
//! or where `__has_include` found none.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::SystemTime;

use hip_toolchain::support::{CollectVec, SortedSet, lock, os};

use super::directives::{self, HeaderName, Search};
use super::search::SearchPath;
use crate::digest::Digest;
use crate::engine::inputs::{Fact, InputSet, Inputs};
use crate::engine::job::{KeyPart, Name, Outcome, Product};
use crate::engine::record;
use crate::engine::snapshot::Found;

/// The input set about the source file and the headers outside system folders.
pub(super) const USER: Name = Name("user-headers");
/// The input set about the headers in system folders, which most compiles of a pass share.
pub(super) const SYSTEM: Name = Name("system-headers");

/// Where `__DATE__`, `__TIME__` and `__TIMESTAMP__` get their values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// From the time of the compile, so a file that uses them cannot be cached.
    Real,
    /// From `SOURCE_DATE_EPOCH`, which is in the job's key.
    Pinned,
}

/// Finds the dependencies of the compiles of one pass.
pub struct Tracker {
    pub search: SearchPath,
    /// The system folders that the user has added, each with a slash at the end.
    pub third_party_folders: Vec<String>,
    clock: Clock,
    flags_read_clock: bool,
    /// For each list of system headers seen so far, its facts and whether they are volatile.
    system_sets: Mutex<HashMap<Digest, (InputSet, bool)>>,
}

/// The stored input sets of several compiles.
#[derive(Clone, Debug, Default)]
pub struct HeaderSets {
    pub user: SortedSet<Digest>,
    pub system: SortedSet<Digest>,
}

impl HeaderSets {
    /// Adds those of a job whose product came from [`Tracker::track`].
    pub fn add(&mut self, outcome: &Outcome) {
        self.user.extend(outcome.input_set(USER).cloned());
        self.system.extend(outcome.input_set(SYSTEM).cloned());
    }
}

impl Tracker {
    /// `flags` are the pass's, whose macro definitions may read the clock.
    pub fn new(search: SearchPath, flags: &[String], clock: Clock) -> Self {
        let reads_clock = |flag: &String| flag.contains("__") && reads_clock(flag.as_bytes());
        Self {
            search,
            third_party_folders: Vec::new(),
            clock,
            flags_read_clock: flags.iter().any(reads_clock),
            system_sets: Mutex::default(),
        }
    }

    /// Returns a product with the input sets of a compile that began at `started`, and no outputs.
    ///
    /// `read` is the compiler's list of files. The content of `source` must be in the job's key.
    pub fn track(&self, source: Option<&str>, read: &[String], started: SystemTime) -> Product {
        let source = source.map(|path| self.search.locate(path));
        let mut user = Collector::new(self, started);
        let mut system = Vec::new();
        for path in read {
            if self.search.is_system(path) {
                user.check_unchanged(path);
                system.push(path.as_str());
                continue;
            }
            let path = self.search.locate(path);
            if Some(&path) != source.as_ref() {
                user.check_unchanged(&path);
                user.add_header(&path);
            }
        }
        if let Some(source) = &source {
            user.check_unchanged(source);
            user.scan(source);
        }
        user.add_computed_includes(&read.iter().map(String::as_str).collect_vec());
        let (system_set, system_is_volatile) = self.system_set(&system, started);
        // Every compile reads at least one file, so an empty list is an incomplete one.
        let is_incomplete = read.is_empty();
        Product {
            input_sets: vec![(USER, InputSet::new(&user.facts)), (SYSTEM, system_set)],
            volatile: user.volatile
                || system_is_volatile
                || is_incomplete
                || self.flags_read_clock && self.clock == Clock::Real,
            ..Product::default()
        }
    }

    /// Has Cargo watch what a compile that failed depends on, so that a script which carries on
    /// after the error runs again once the cause is gone. `read` may name files that are missing.
    pub fn watch_failure(&self, source: &str, read: &[String], started: SystemTime) {
        for (_, set) in self.track(Some(source), read, started).input_sets {
            self.search.inputs.watch_set(&set);
        }
    }

    /// Whether a header comes with the compiler, HIP or the operating system.
    pub fn is_toolchain_header(&self, path: &str) -> bool {
        let is_in = |folder: &String| path.starts_with(folder);
        self.search.is_system(path) && !self.third_party_folders.iter().any(is_in)
    }

    fn system_set(&self, paths: &[&str], started: SystemTime) -> (InputSet, bool) {
        let key = Digest::of_parts(paths);
        let mut sets = lock(&self.system_sets);
        let known = sets.entry(key).or_insert_with_key(|key| {
            // Scanning hundreds of headers again would be a twentieth of a small edit's time.
            let (inputs, record) = (&self.search.inputs, self.record_for(key));
            if let Some(set) = inputs.recall(&record) {
                return (set, false);
            }
            let mut collector = Collector::new(self, started);
            paths.iter().for_each(|path| collector.add_header(path));
            collector.add_computed_includes(paths);
            let set = InputSet::new(&collector.facts);
            if !collector.volatile {
                inputs.cache.put_record(&record, set.digest.as_str());
            }
            (set, collector.volatile)
        });
        known.clone()
    }

    /// The key of the system set for a list of headers. It has all that the set's facts do not show.
    fn record_for(&self, headers: &Digest) -> Digest {
        let rules = format!(
            "{:?} {:?} {:?} {}",
            // They decide what the portable paths in its facts stand for.
            self.search.inputs.roots,
            self.search.folders(),
            self.third_party_folders,
            self.clock == Clock::Real
        );
        record::key_digest(&[
            KeyPart::new("the headers", headers.clone()),
            KeyPart::new("the search", Digest::of(rules.as_bytes())),
        ])
    }
}

/// Gathers the facts of one input set. Its methods take absolute paths.
struct Collector<'a> {
    tracker: &'a Tracker,
    search: &'a SearchPath,
    inputs: &'a Inputs,
    started: SystemTime,
    facts: SortedSet<Fact>,
    /// The files that have an `#include MACRO`.
    with_computed_includes: SortedSet<String>,
    volatile: bool,
}

impl<'a> Collector<'a> {
    fn new(tracker: &'a Tracker, started: SystemTime) -> Self {
        Self {
            search: &tracker.search,
            inputs: &tracker.search.inputs,
            tracker,
            started,
            facts: SortedSet::new(),
            with_computed_includes: SortedSet::new(),
            volatile: false,
        }
    }

    /// If a file changed while the compiler ran, nobody knows which version the compiler saw.
    fn check_unchanged(&mut self, path: &str) {
        self.volatile |= !self.inputs.snapshot.is_unchanged_since(path, self.started);
    }

    fn add_header(&mut self, path: &str) {
        match self.inputs.snapshot.digest(path) {
            Some(digest) => {
                let fact = Fact::Content(self.inputs.roots.portable(path), digest);
                self.facts.insert(fact);
            }
            None => self.volatile = true,
        }
        // The compiler does not say by which name it found the header, so every possible name counts.
        for (name, earlier_folders) in self.search.names_of(path) {
            for folder in earlier_folders {
                self.look_for(folder, name);
            }
        }
        self.scan(path);
    }

    /// Adds what a file's text shows of its dependencies.
    fn scan(&mut self, path: &str) {
        let Ok(text) = std::fs::read(path) else {
            return self.volatile = true;
        };
        let roots = &self.inputs.roots;
        self.volatile |= self.tracker.clock == Clock::Real && reads_clock(&text);
        let is_users = !self.tracker.is_toolchain_header(path);
        let mut is_untracked = is_users && directives::uses_unlisted_files(&text);
        for search in directives::probed_headers(&text) {
            is_untracked |= is_users && search.name == HeaderName::Computed;
            for found in self.follow(search, path) {
                self.facts.insert(Fact::Present(roots.portable(&found)));
            }
        }
        if is_untracked {
            self.facts.insert(Fact::Untracked(roots.portable(path)));
        }
        // The toolchain's headers are many, and nobody puts a file between them.
        if is_users {
            for search in directives::includes(&text) {
                self.follow(search, path);
                if search.name == HeaderName::Computed {
                    self.with_computed_includes.insert(path.to_owned());
                }
            }
        }
    }

    /// Records each place where a search for a header finds nothing, and returns the files that it
    /// may end at. Where a `_next` form starts is not known, so that one goes through all folders.
    fn follow(&mut self, search: Search, includer: &str) -> Vec<String> {
        let mut found = Vec::new();
        if let Some((name, folders)) = self.search.folders_for(search.name, includer) {
            for folder in folders {
                found.extend(self.look_for(folder, name));
                if !search.is_next && !found.is_empty() {
                    break;
                }
            }
        }
        found
    }

    /// An `#include MACRO` may have named any of the files read, and may have looked for that name
    /// beside its own file first.
    fn add_computed_includes(&mut self, read: &[&str]) {
        for includer in std::mem::take(&mut self.with_computed_includes) {
            let folder = includer.rsplit_once('/').map_or("", |(folder, _)| folder);
            for path in read {
                for (name, _) in self.search.names_of(&self.search.locate(path)) {
                    self.look_for(folder, name);
                }
            }
        }
    }

    /// Returns the file `folder/name` if it exists. Otherwise records the first part of that path
    /// which is absent: one missing folder then stands for all the headers below it.
    fn look_for(&mut self, folder: &str, name: &str) -> Option<String> {
        let Inputs {
            roots, snapshot, ..
        } = self.inputs;
        let mut path = match folder {
            "" => String::new(),
            folder => self.search.locate(folder),
        };
        let mut parts = name.split('/');
        loop {
            match snapshot.look(if path.is_empty() { "/" } else { &path }) {
                Found::Nothing => {
                    self.facts.insert(Fact::Absent(roots.portable(&path)));
                    return None;
                }
                Found::File(_) => {
                    // The file may have appeared after the compiler looked for it.
                    self.check_unchanged(&path);
                    return parts.next().is_none().then_some(path);
                }
                Found::Other => path.extend(["/", parts.next()?]),
            }
        }
    }
}

fn reads_clock(text: &[u8]) -> bool {
    ["__DATE__", "__TIME__", "__TIMESTAMP__"]
        .iter()
        .any(|name| os::find(text, name.as_bytes()).is_some())
}
