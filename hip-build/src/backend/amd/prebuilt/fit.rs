//! What a pack records of the build that made it, and whether another build matches that.

use std::collections::BTreeSet;

use super::list;
use crate::backend::session::Party;
use crate::backend::{Session, tool};
use crate::engine::inputs::{Fact, InputSet, Stale};
use crate::error::{Error, ErrorKind, Result};
use crate::format::pack::{self, Index};
use crate::resolve::config::Config;
use crate::resolve::options::Output;
use crate::resolve::toolchain::Runtime;
use crate::support::digest::Digest;

pub fn check(session: &Session, index: &Index, runtime: Option<&Runtime>) -> Result<(), Stale> {
    if session.config.keep {
        return Err("it has no intermediates for `HIP_BUILD_KEEP`".to_owned());
    }
    let now = settings(session);
    if let Some(((name, is), (_, was))) = now
        .iter()
        .zip(&index.settings)
        .find(|(now, then)| now != then)
    {
        return Err(format!("{name} changed from [{was}] to [{is}]"));
    }
    if now.len() != index.settings.len() || index.inputs.len() != session.parties.len() {
        return Err("the crate's device libraries changed".to_owned());
    }
    match (index.runtime_major, runtime_major(session.config, runtime)) {
        (Some(packed), Some(here)) if packed != here => {
            return Err(format!(
                "it is for version {packed} of the HIP runtime, and this machine has version {here}"
            ));
        }
        _ => {}
    }
    (session.parties.iter().zip(&index.inputs))
        .try_for_each(|(party, facts)| party.inputs.check_text(facts))
}

/// Profiles differ for a pack only in whether they keep assertions.
pub fn file_name(config: &Config) -> String {
    let library = &config.library;
    let profile = if library.flags.is_release() {
        "release"
    } else {
        "debug"
    };
    format!(
        "{}.{}.{profile}.{}",
        library.name,
        config.target.triple,
        pack::EXTENSION
    )
}

pub fn runtime_major(config: &Config, runtime: Option<&Runtime>) -> Option<u32> {
    Some(
        runtime
            .filter(|_| config.output != Output::Module)?
            .version?
            .0,
    )
}

/// What must be equal for a pack to fit. Packs store this, so its wording and order are fixed.
pub fn settings(session: &Session) -> Vec<(String, String)> {
    let config = session.config;
    let kind = match config.output {
        Output::Library => "Library",
        Output::DeviceLibrary => "DeviceLibrary",
        Output::Module => "Module",
    };
    let mut settings = vec![
        ("the target".to_owned(), config.target.triple.clone()),
        ("the kind of output".to_owned(), kind.to_owned()),
        (
            "the exported kernels".to_owned(),
            list(config.exported_kernels.iter().flatten()),
        ),
    ];
    for party in &session.parties {
        let (library, flags) = (party.library, &party.library.flags);
        let portable = |words: &[&[String]]| {
            list(
                words
                    .concat()
                    .iter()
                    .map(|word| library.roots.anonymize(word)),
            )
        };
        let switches = [
            ("rdc", flags.rdc),
            ("device_debug", flags.device_debug),
            ("fast_math", flags.fast_math),
        ];
        let of_library = [
            (
                "version",
                format!("{} {}", library.package, library.version),
            ),
            (
                "source files",
                portable(&[&library.sources, &library.archives]),
            ),
            ("include folders", portable(&[&library.includes])),
            ("C++ standard", flags.std.clone()),
            ("defines", list(&flags.defines)),
            ("flags", portable(&[&flags.inherited_common, &flags.common])),
            (
                "host flags",
                portable(&[&flags.inherited_host, &flags.host]),
            ),
            ("device flags", portable(&[&flags.device])),
            ("link flags", portable(&[&flags.link])),
            (
                "switches",
                list(switches.iter().filter(|(_, on)| *on).map(|(name, _)| name)),
            ),
            (
                "link groups",
                list(
                    party
                        .import
                        .iter()
                        .flat_map(|import| &import.groups)
                        .map(|ids| ids.join("+")),
                ),
            ),
        ];
        settings.extend(
            of_library.map(|(name, value)| (format!("the {name} of `{}`", library.name), value)),
        );
    }
    settings
}

/// The facts about a library's own files. Those about the toolchain would hold on no other machine.
pub fn facts(party: &Party, set_lists: &BTreeSet<Vec<Digest>>) -> Result<String> {
    let library = party.library;
    let mut facts = BTreeSet::new();
    for path in library.sources.iter().chain(&library.archives) {
        facts.insert(Fact::Content(
            library.roots.portable(path),
            party.source_digest(path)?,
        ));
    }
    let flags = library
        .flags
        .given()
        .chain(library.flags.link.iter().map(String::as_str));
    for (path, digest) in tool::named_files(&party.inputs, flags) {
        let content = party.inputs.snapshot.digest(&path).unwrap_or(digest);
        let path = library.roots.portable(&path);
        facts.extend((!path.starts_with('/')).then_some(Fact::Content(path, content)));
    }
    let sets: BTreeSet<(bool, &Digest)> = set_lists
        .iter()
        .flat_map(|sets| sets.iter().enumerate())
        .map(|(at, set)| (at == 0, set))
        .collect();
    for (is_users, set) in sets {
        let text = party.inputs.cache.text(set).ok_or_else(|| {
            Error::new(ErrorKind::Io, "the cache was deleted during the build").help("build again")
        })?;
        facts.extend(
            text.lines()
                .filter_map(Fact::parse)
                .filter(|fact| match fact {
                    Fact::Content(path, _) => is_users || !path.starts_with('/'),
                    Fact::Present(path) => is_users && !path.starts_with('/'),
                    Fact::Absent(path) => !path.starts_with('/'),
                    Fact::PackageAt(_) => false,
                }),
        );
    }
    Ok(InputSet::new(&facts).text.to_string())
}
