//! What a pack records of the files that it was made from.

use hip_toolchain::support::{CollectVec, PushAll, SortedSet};
use hip_toolchain::{Error, ErrorKind, Result};

use crate::digest::Digest;
use crate::engine::inputs::Fact;
use crate::headers::HeaderSets;
use crate::ids::{IdVec, LibraryId};
use crate::session::{Library, tool};

/// What the compiles of a build depended on.
pub struct HeadersRead {
    pub sets: IdVec<LibraryId, HeaderSets>,
    /// The system folders that the user added, as opposed to the toolchain's.
    pub third_party_folders: SortedSet<String>,
}

/// The facts about a library's files. Those about the toolchain are left out, since they would be
/// true on no other machine.
pub fn facts(
    library: &Library,
    sets: &HeaderSets,
    third_party_folders: &SortedSet<String>,
) -> Result<SortedSet<Fact>> {
    let mut facts = named_files(library)?;
    for (is_users, sets) in [(false, &sets.system), (true, &sets.user)] {
        for fact in load(library, sets)? {
            let is_relative = !fact.path().starts_with('/');
            let is_third_party =
                || (third_party_folders.iter()).any(|folder| fact.path().starts_with(folder));
            let is_kept = match &fact {
                Fact::Content(..) => is_users || is_relative || is_third_party(),
                Fact::Present(_) => is_users && is_relative,
                Fact::Absent(_) => is_relative,
                Fact::RootAt(..) => false,
                Fact::Untracked(path) => return Err(untracked(&library.display(path))),
            };
            facts.extend(is_kept.then_some(fact));
        }
    }
    Ok(facts)
}

fn load(library: &Library, sets: &SortedSet<Digest>) -> Result<Vec<Fact>> {
    let mut facts = Vec::new();
    for set in sets {
        let text = library.inputs.cache.text(set).ok_or_else(|| {
            Error::new(ErrorKind::Io, "the cache was deleted during the build").help("build again")
        })?;
        facts.push_all(text.lines().filter_map(Fact::parse));
    }
    Ok(facts)
}

/// A file that was read and that is not published with any crate.
pub fn first_unpublished(facts: &SortedSet<Fact>) -> Option<&str> {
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

/// The facts about the sources, and about the files that flags name.
fn named_files(library: &Library) -> Result<SortedSet<Fact>> {
    let config = library.config;
    let mut facts = SortedSet::new();
    for path in config.sources.iter().chain(&config.archives) {
        let digest = library.source_digest(path)?;
        facts.insert(Fact::Content(config.roots.portable(path), digest));
    }
    let mut flags = config.flags.link.iter().map(String::as_str).collect_vec();
    for set in config.flag_sets() {
        flags.push_all(set.given());
    }
    for (path, digest) in tool::named_files(&library.inputs, &flags) {
        let content = library.inputs.snapshot.digest(&path).unwrap_or(digest);
        let path = config.roots.portable(&path);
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
