//! The files of an archive that the build did not make: licences, the README and `package-files`.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use hip_toolchain::manifest::{PACKAGE_FILES, Tables};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::files;
use hip_toolchain::{Error, ErrorKind, Result};

use super::manifest::{Content, Shipped};
use crate::cargo::Package;

/// How the names of licence files begin, in upper case.
const LICENCES: [&str; 6] = [
    "LICENSE",
    "LICENCE",
    "UNLICENSE",
    "COPYING",
    "COPYRIGHT",
    "NOTICE",
];

pub fn of(package: &Package, workspace_root: &Utf8Path) -> Result<Vec<Shipped>> {
    let mut named = licences_in(&package.dir);
    if named.is_empty() {
        named = licences_in(workspace_root);
    }
    let name_of = |path: &Utf8Path| Utf8PathBuf::from(path.file_name().unwrap_or_default());
    named.extend(package.documents.iter().map(|it| (it.clone(), name_of(it))));
    let tables = Tables::read(&Env::from_process(), &package.dir)?;
    let (base, listed) = match tables.package.package_files {
        Some(listed) => (package.dir.as_path(), listed),
        None => (
            workspace_root,
            tables.workspace.package_files.unwrap_or_default(),
        ),
    };
    for entry in listed.iter().map(Utf8Path::new) {
        let parts = entry.components().filter(|it| *it != Utf8Component::CurDir);
        let is_inside = parts
            .clone()
            .all(|it| matches!(it, Utf8Component::Normal(_)));
        let place = if is_inside {
            parts.collect()
        } else {
            name_of(entry)
        };
        named.push((base.join(entry), place));
    }
    let mut found = BTreeMap::new();
    for (source, place) in named {
        if !source.exists() {
            let message =
                format!("the manifest names `{source}` for the archive, and it does not exist");
            return Err(Error::new(ErrorKind::Config, message).help(format!(
                "correct `readme`, `license-file` or `{PACKAGE_FILES}`, which takes files and whole folders but no patterns"
            )));
        }
        add(&source, &place, &mut BTreeSet::new(), &mut found);
    }
    let shipped = |((path, _), source)| Shipped {
        source,
        path,
        content: Content::Document,
    };
    Ok(found.into_iter().map(shipped).collect())
}

/// Returns each with its place in the archive.
fn licences_in(folder: &Utf8Path) -> Vec<(Utf8PathBuf, Utf8PathBuf)> {
    let is_licence = |name: &String| {
        let upper = name.to_ascii_uppercase();
        let mut rests = LICENCES
            .iter()
            .filter_map(|start| upper.strip_prefix(start));
        let is_whole_word = rests.any(|rest| rest == "S" || !rest.starts_with(char::is_alphabetic));
        // A folder `notice` may be a crate, and `license.rs` its source.
        let is_document = folder.join(name).is_file() && !name.ends_with(".rs");
        is_whole_word && (is_document || name == "LICENSES")
    };
    let names = files::names_in(folder).into_iter().filter(is_licence);
    names
        .map(|name| (folder.join(&name), name.into()))
        .collect()
}

/// Adds a file, or those below a folder except hidden ones and target folders. `found` is by place and
/// real path, so that a file which is named twice is there once.
fn add(
    source: &Utf8Path,
    place: &Utf8Path,
    visited: &mut BTreeSet<Utf8PathBuf>,
    found: &mut BTreeMap<(String, Utf8PathBuf), Utf8PathBuf>,
) {
    let real = files::real_path(source);
    if !source.is_dir() {
        found.insert((place.to_string(), real), source.to_owned());
    } else if !files::is_build_output(source) && visited.insert(real.clone()) {
        for name in files::names_in(source)
            .iter()
            .filter(|it| !it.starts_with('.'))
        {
            add(&source.join(name), &place.join(name), visited, found);
        }
        visited.remove(&real);
    }
}
