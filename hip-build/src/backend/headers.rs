//! Turns the list of files that a compiler read into the facts that its result rests on.
//!
//! That list is not enough: a header that appears earlier in the search path, or one that
//! `__has_include` did not find, changes the result too.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::{lock, os};

use crate::engine::inputs::{Fact, InputSet, Inputs};
use crate::engine::job::Product;
use crate::engine::snapshot::Found;
use crate::format::directives::{
    HeaderName, {self},
};

/// A folder in which the compiler looks for headers.
#[derive(Clone, Debug)]
pub struct SearchFolder {
    /// As the compiler spells it.
    pub path: String,
    pub kind: SearchKind,
}

/// In the order in which they are searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SearchKind {
    QuotedOnly,
    User,
    System,
    Last,
}

/// The header search of one pass.
pub struct Headers {
    pub inputs: Arc<Inputs>,
    search: Vec<SearchFolder>,
    /// The absolute form of each search folder, with a slash at the end.
    prefixes: Vec<String>,
    /// Whether `__DATE__` and its kin come from `SOURCE_DATE_EPOCH`, which is then in the key.
    time_is_pinned: bool,
    flags_read_clock: bool,
    system_sets: Mutex<HashMap<Digest, (InputSet, bool)>>,
}

/// Facts being collected for one job.
struct Collector<'a> {
    headers: &'a Headers,
    started: SystemTime,
    facts: BTreeSet<Fact>,
    with_computed_includes: BTreeSet<String>,
    volatile: bool,
}

impl Headers {
    pub fn new(
        inputs: Arc<Inputs>,
        mut search: Vec<SearchFolder>,
        flags: &[String],
        time_is_pinned: bool,
    ) -> Self {
        search.sort_by_key(|folder| folder.kind);
        // Compilers search a system folder only in its own place, even if `-I` names it too.
        let is_system = |path: &str| {
            search
                .iter()
                .any(|folder| folder.kind >= SearchKind::System && folder.path == path)
        };
        let mut distinct: Vec<SearchFolder> = Vec::new();
        for folder in &search {
            let is_repeat = distinct
                .iter()
                .any(|seen| seen.path == folder.path && seen.kind != SearchKind::QuotedOnly);
            if !(is_repeat || folder.kind == SearchKind::User && is_system(&folder.path)) {
                distinct.push(folder.clone());
            }
        }
        Self {
            prefixes: distinct
                .iter()
                .map(|folder| tidy(inputs.roots.locate(&folder.path) + "/"))
                .collect(),
            search: distinct,
            flags_read_clock: flags
                .iter()
                .any(|flag| flag.contains("__") && reads_clock(flag.as_bytes())),
            time_is_pinned,
            inputs,
            system_sets: Mutex::default(),
        }
    }

    /// The file that an `#include` in `includer` finds, as the compiler would spell it.
    pub fn resolve(&self, name: HeaderName, includer: &str) -> Option<String> {
        let (name, folders) = self.folders_for(name, includer)?;
        let mut paths = folders.into_iter().map(|folder| join(folder, name));
        paths.find(|path| {
            self.inputs
                .snapshot
                .is_file(&self.inputs.roots.locate(path))
        })
    }

    /// Whether a file belongs to the toolchain or the system.
    pub fn is_system(&self, path: &str) -> bool {
        path.starts_with('/')
            && (self.search.iter().zip(&self.prefixes)).any(|(folder, prefix)| {
                folder.kind >= SearchKind::System && path.starts_with(prefix.as_str())
            })
    }

    /// A product with the facts of a job that compiled `source`, whose content is in the job's key.
    /// The first set is about the user's files and the second about the system's.
    pub fn account(&self, source: Option<&str>, read: &[String], started: SystemTime) -> Product {
        let place = |path: &str| tidy(self.inputs.roots.locate(path));
        let source = source.map(place);
        let mut own = self.collector(started);
        let mut system = Vec::new();
        for path in read {
            if self.is_system(path) {
                own.volatile |= !self.inputs.snapshot.was_steady(path, started);
                system.push(path.as_str());
            } else if Some(place(path)) != source {
                own.volatile |= !self.inputs.snapshot.was_steady(&place(path), started);
                own.add_header(&place(path), true);
            }
        }
        if let Some(source) = &source {
            own.volatile |= !self.inputs.snapshot.was_steady(source, started);
            own.scan(source, true);
        }
        own.cover_computed_includes(read);
        let (system_set, system_is_volatile) = self.system_set(&system, started);
        Product {
            input_sets: vec![InputSet::new(&own.facts), system_set],
            // A compiler that lists nothing has not told us what it read.
            volatile: own.volatile
                || system_is_volatile
                || read.is_empty()
                || self.flags_read_clock && !self.time_is_pinned,
            ..Product::default()
        }
    }

    fn system_set(&self, paths: &[&str], started: SystemTime) -> (InputSet, bool) {
        let key = Digest::of_parts(paths);
        let mut sets = lock(&self.system_sets);
        let known = sets.entry(key).or_insert_with(|| {
            let mut collector = self.collector(started);
            paths
                .iter()
                .for_each(|path| collector.add_header(path, false));
            (InputSet::new(&collector.facts), collector.volatile)
        });
        known.clone()
    }

    fn collector(&self, started: SystemTime) -> Collector<'_> {
        Collector {
            headers: self,
            started,
            facts: BTreeSet::new(),
            with_computed_includes: BTreeSet::new(),
            volatile: false,
        }
    }

    fn folders_for<'a>(
        &'a self,
        name: HeaderName<'a>,
        includer: &'a str,
    ) -> Option<(&'a str, Vec<&'a str>)> {
        let (name, is_quoted) = match name {
            HeaderName::Quoted(name) => (name, true),
            HeaderName::Angled(name) => (name, false),
            HeaderName::Computed => return None,
        };
        if let Some(from_root) = name.strip_prefix('/') {
            return Some((from_root, vec![""]));
        }
        let beside = is_quoted.then(|| includer.rsplit_once('/').map_or(".", |(folder, _)| folder));
        let searched = self
            .search
            .iter()
            .filter(|folder| is_quoted || folder.kind != SearchKind::QuotedOnly);
        Some((
            name,
            beside
                .into_iter()
                .chain(searched.map(|folder| folder.path.as_str()))
                .collect(),
        ))
    }
}

impl Collector<'_> {
    /// Takes an absolute path.
    fn add_header(&mut self, path: &str, is_users: bool) {
        let Headers {
            inputs,
            prefixes,
            search,
            ..
        } = self.headers;
        match inputs.snapshot.digest(path) {
            Some(digest) => drop(
                self.facts
                    .insert(Fact::Content(inputs.roots.portable(path), digest)),
            ),
            None => self.volatile = true,
        }
        // The name by which it was included is unknown, so each name that it could have had counts.
        for (position, prefix) in prefixes.iter().enumerate() {
            if let Some(name) = path.strip_prefix(prefix.as_str()) {
                for earlier in &search[..position] {
                    self.look_for(&earlier.path, name);
                }
            }
        }
        self.scan(path, is_users);
    }

    fn scan(&mut self, path: &str, is_users: bool) {
        let Ok(text) = std::fs::read(path) else {
            return self.volatile = true;
        };
        self.volatile |= !self.headers.time_is_pinned && reads_clock(&text);
        // The assembler reads such a file without listing it.
        let mut is_untracked = is_users && os::find(&text, b".incbin").is_some();
        for name in directives::probed_headers(&text) {
            is_untracked |= is_users && name == HeaderName::Computed;
            if let Some(found) = self.follow_search(name, path) {
                self.facts
                    .insert(Fact::Present(self.headers.inputs.roots.portable(&found)));
            }
        }
        if is_untracked {
            self.facts
                .insert(Fact::Untracked(self.headers.inputs.roots.portable(path)));
        }
        if is_users {
            for name in directives::includes(&text) {
                self.follow_search(name, path);
                if name == HeaderName::Computed {
                    self.with_computed_includes.insert(path.to_owned());
                }
            }
        }
    }

    /// Notes where a search finds nothing, and gives the file at which it ends.
    fn follow_search(&mut self, name: HeaderName, includer: &str) -> Option<String> {
        let (name, folders) = self.headers.folders_for(name, includer)?;
        folders
            .into_iter()
            .find_map(|folder| self.look_for(folder, name))
    }

    /// A computed `#include` could have named any of the files read, and would look beside itself first.
    fn cover_computed_includes(&mut self, read: &[String]) {
        for includer in std::mem::take(&mut self.with_computed_includes) {
            let folder = includer.rsplit_once('/').map_or("", |(folder, _)| folder);
            for path in read
                .iter()
                .map(|path| tidy(self.headers.inputs.roots.locate(path)))
            {
                for name in self
                    .headers
                    .prefixes
                    .iter()
                    .filter_map(|prefix| path.strip_prefix(prefix.as_str()))
                {
                    self.look_for(folder, name);
                }
            }
        }
    }

    /// Gives the file if it exists. Otherwise notes the first part of its path that does not.
    fn look_for(&mut self, folder: &str, name: &str) -> Option<String> {
        let Inputs {
            roots, snapshot, ..
        } = &*self.headers.inputs;
        let mut path = if folder.is_empty() {
            String::new()
        } else {
            tidy(roots.locate(folder))
        };
        let mut parts = name.split('/');
        loop {
            match snapshot.look(if path.is_empty() { "/" } else { &path }) {
                Found::Nothing => {
                    self.facts.insert(Fact::Absent(roots.portable(&path)));
                    return None;
                }
                Found::File(_) => {
                    // It may have arrived after the compiler looked.
                    self.volatile |= !snapshot.was_steady(&path, self.started);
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

fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// Drops `.` and doubled slashes. `..` stays: past a symbolic link it does not undo the step before.
fn tidy(mut path: String) -> String {
    for needless in ["/./", "//"] {
        while let Some(at) = os::find(path.as_bytes(), needless.as_bytes()) {
            path.replace_range(at..at + needless.len(), "/");
        }
    }
    if path.ends_with("/.") {
        path.truncate(path.len() - 2);
    }
    path
}
