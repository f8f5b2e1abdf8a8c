//! The compiler's search for the file that an `#include` names.

use std::sync::Arc;

use hip_toolchain::support::{CollectVec, os, sort_by};

use super::directives::HeaderName;
use crate::engine::inputs::Inputs;

/// A folder in which the compiler looks for headers.
#[derive(Clone, Debug)]
pub struct SearchFolder {
    /// As the compiler spells it.
    pub path: String,
    pub kind: FolderKind,
}

/// The kinds of search folder, in the order in which compilers search them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FolderKind {
    /// `-iquote`: only for `#include "..."`.
    Quoted,
    /// `-I`.
    Angled,
    /// `-isystem`, and the compiler's own folders.
    System,
    /// `-idirafter`. These are system folders too.
    After,
}

/// The search folders of one pass, in order and without repeats.
pub struct SearchPath {
    pub inputs: Arc<Inputs>,
    /// Each with its absolute path, which ends in a slash.
    folders: Vec<(SearchFolder, String)>,
}

impl SearchPath {
    /// `given` are in the order of the command line.
    pub fn new(inputs: Arc<Inputs>, mut given: Vec<SearchFolder>) -> Self {
        sort_by(&mut given, &|a, b| a.kind.cmp(&b.kind));
        // Compilers ignore a `-I` for a folder that is also a system folder.
        let is_system = |path: &str| {
            (given.iter()).any(|folder| folder.kind >= FolderKind::System && folder.path == path)
        };
        let mut folders: Vec<(SearchFolder, String)> = Vec::new();
        for folder in &given {
            let is_repeat = (folders.iter())
                .any(|(seen, _)| seen.path == folder.path && seen.kind != FolderKind::Quoted);
            if !(is_repeat || folder.kind == FolderKind::Angled && is_system(&folder.path)) {
                let prefix = normalize(inputs.roots.locate(&folder.path) + "/");
                folders.push((folder.clone(), prefix));
            }
        }
        Self { inputs, folders }
    }

    pub(super) fn folders(&self) -> &[(SearchFolder, String)] {
        &self.folders
    }

    /// The file that an `#include` in `includer` finds, as the compiler would spell it.
    pub fn resolve(&self, name: HeaderName, includer: &str) -> Option<String> {
        let (name, folders) = self.folders_for(name, includer)?;
        let Inputs {
            roots, snapshot, ..
        } = &*self.inputs;
        (folders.into_iter())
            .map(|folder| format!("{}/{name}", folder.trim_end_matches('/')))
            .find(|path| snapshot.is_file(&roots.locate(path)))
    }

    /// Whether an absolute path lies in a system folder.
    pub fn is_system(&self, path: &str) -> bool {
        (self.folders.iter()).any(|(folder, prefix)| {
            folder.kind >= FolderKind::System && path.starts_with(prefix.as_str())
        })
    }

    /// The absolute, normalised form of a path that is absolute or relative to the package.
    pub(super) fn locate(&self, path: &str) -> String {
        normalize(self.inputs.roots.locate(path))
    }

    /// The relative path that an `#include` looks for, and the folders that it tries, in order.
    /// The file system's root is the empty folder.
    pub(super) fn folders_for<'a>(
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
        let searched = (self.folders.iter())
            .filter(|(folder, _)| is_quoted || folder.kind != FolderKind::Quoted)
            .map(|(folder, _)| folder.path.as_str());
        Some((name, beside.into_iter().chain(searched).collect_vec()))
    }

    /// Each name under which a search could have found the file at an absolute path, with the
    /// folders that this search would have tried first.
    pub(super) fn names_of<'a>(&'a self, path: &'a str) -> Vec<(&'a str, Vec<&'a str>)> {
        let mut names = Vec::new();
        for (position, (_, prefix)) in self.folders.iter().enumerate() {
            if let Some(name) = path.strip_prefix(prefix.as_str()) {
                let earlier = self.folders[..position].iter();
                let earlier = earlier.map(|(folder, _)| folder.path.as_str());
                names.push((name, earlier.collect_vec()));
            }
        }
        names
    }
}

/// Drops `.` and doubled slashes. `..` stays: after a symbolic link it does not undo the step before.
fn normalize(mut path: String) -> String {
    for needless in ["/./", "//"] {
        while let Some(at) = os::find(path.as_bytes(), needless.as_bytes()) {
            path.drain(at + 1..at + needless.len());
        }
    }
    if path.ends_with("/.") {
        path.truncate(path.len() - 2);
    }
    path
}
