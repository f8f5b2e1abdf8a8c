//! The settings that a pack records of the build that made it, and whether another build fits.

use hip_toolchain::discovery::Runtime;
use hip_toolchain::format::pack::{
    Index, {self},
};

use super::list;
use crate::backend::Session;
use crate::config::Config;
use crate::config::options::Output;
use crate::engine::inputs::Stale;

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
        return Err(describe_change(name, was, is));
    }
    for (name, was) in &index.variables {
        let is = session.config.env.get(name).unwrap_or_default();
        if is != was {
            return Err(describe_change(&format!("`{name}`"), was, is));
        }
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
    (session.parties.iter().zip(&index.inputs)).try_for_each(|(party, facts)| {
        (party.inputs.check_text(facts)).map_err(|reason| match party.import {
            Some(_) => format!("in {}, {reason}", party.library.package),
            None => reason,
        })
    })
}

/// Leaves out the items that two lists share, unless only their order differs.
fn describe_change(name: &str, was: &str, is: &str) -> Stale {
    let only_in = |one: &str, other: &str| {
        let others: Vec<&str> = other.split(", ").collect();
        let (shared, own): (Vec<&str>, Vec<&str>) =
            (one.split(", ")).partition(|item| !item.is_empty() && others.contains(item));
        list(shared.first().map(|_| "...").into_iter().chain(own))
    };
    match (only_in(was, is), only_in(is, was)) {
        (was, is) if was != is => format!("{name} changed from [{was}] to [{is}]"),
        _ => format!("{name} changed from [{was}] to [{is}]"),
    }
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
