//! What a pack records of the files that it was made from.

use std::collections::BTreeSet;

use hip_toolchain::support::digest::Digest;
use hip_toolchain::{Error, ErrorKind, Result};

use crate::backend::session::Party;
use crate::backend::tool;
use crate::engine::inputs::Fact;

/// The facts about a library's own files. Those about the toolchain would hold on no other machine.
///
/// In each of `set_lists`, the first set is about the user's folders and the rest about the system's.
pub fn facts(
    party: &Party,
    set_lists: &BTreeSet<Vec<Digest>>,
    vendor_folders: &BTreeSet<String>,
) -> Result<BTreeSet<Fact>> {
    let mut facts = named_files(party)?;
    let sets: BTreeSet<(bool, &Digest)> = (set_lists.iter())
        .flat_map(|sets| sets.iter().enumerate())
        .map(|(at, set)| (at == 0, set))
        .collect();
    for (is_users, set) in sets {
        let text = party.inputs.cache.text(set).ok_or_else(|| {
            Error::new(ErrorKind::Io, "the cache was deleted during the build").help("build again")
        })?;
        for fact in text.lines().filter_map(Fact::parse) {
            let is_portable = !fact.path().starts_with('/');
            let is_vendors =
                || (vendor_folders.iter()).any(|folder| fact.path().starts_with(folder));
            let is_kept = match &fact {
                Fact::Content(..) => is_users || is_portable || is_vendors(),
                Fact::Present(_) => is_users && is_portable,
                Fact::Absent(_) => is_portable,
                Fact::PackageAt(_) => false,
                Fact::Untracked(path) => return Err(untracked(&party.display(path))),
            };
            facts.extend(is_kept.then_some(fact));
        }
    }
    Ok(facts)
}

/// A file that was read and that is not published with any crate.
pub fn first_outside(facts: &BTreeSet<Fact>) -> Option<&str> {
    let read = facts
        .iter()
        .filter(|fact| matches!(fact, Fact::Content(..)));
    read.map(Fact::path).find(|path| leaves_its_root(path))
}

fn leaves_its_root(path: &str) -> bool {
    let mut steps = path
        .split('/')
        .filter(|step| *step != "." && !step.starts_with('$'));
    let depth = steps.try_fold(0usize, |depth, step| match step {
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    path.starts_with('/') || depth.is_none()
}

/// The sources, and the files that flags name.
fn named_files(party: &Party) -> Result<BTreeSet<Fact>> {
    let library = party.library;
    let mut facts = BTreeSet::new();
    for path in library.sources.iter().chain(&library.archives) {
        let digest = party.source_digest(path)?;
        facts.insert(Fact::Content(library.roots.portable(path), digest));
    }
    let flags = (library.flags.given()).chain(library.flags.link.iter().map(String::as_str));
    for (path, digest) in tool::named_files(&party.inputs, flags) {
        let content = party.inputs.snapshot.digest(&path).unwrap_or(digest);
        let path = library.roots.portable(&path);
        facts.extend((!path.starts_with('/')).then_some(Fact::Content(path, content)));
    }
    Ok(facts)
}

fn untracked(file: &str) -> Error {
    let message = format!(
        "`{file}` has `.incbin`, or `__has_include` of a macro, so a pack could go stale unnoticed"
    );
    Error::new(ErrorKind::Prebuilt, message)
        .help("have the build script write the data as a header, or name the header outright")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_path_that_climbs_out_leaves_its_root() {
        for path in ["/usr/a.h", "../a.h", "a/../../b.h", "$OUT_DIR/../a.h"] {
            assert!(super::leaves_its_root(path), "{path}");
        }
        for path in ["a.h", "kernels/../include/a.h", "$OUT_DIR/a.h"] {
            assert!(!super::leaves_its_root(path), "{path}");
        }
    }
}
