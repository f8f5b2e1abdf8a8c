//! The settings that a pack records of the build that made it, and whether another build has them.

use hip_toolchain::discovery::Runtime;
use hip_toolchain::format::pack;
use hip_toolchain::support::PushAll;

use super::format::Index;
use super::miss::{Miss, list};
use crate::config::flags::Flags;
use crate::config::options::Output;
use crate::config::{Config, library};
use crate::session::{Library, Session};

/// Checks everything but the archs.
pub fn check(session: &Session, index: &Index, runtime: Option<&Runtime>) -> Result<(), Miss> {
    let config = session.config;
    if config.keep {
        return Err(Miss::NoIntermediates);
    }
    let changed = |name: String, packed: &str, current: &str| Miss::Setting {
        name,
        packed: packed.to_owned(),
        current: current.to_owned(),
    };
    let current = of_build(session);
    for (current, packed) in current.iter().zip(&index.settings) {
        // Early packs have the absolute path of a dependency's `OUT_DIR`.
        let portable = (packed.0.clone(), config.library.roots.anonymize(&packed.1));
        if current != packed && *current != portable {
            return Err(changed(current.0.clone(), &packed.1, &current.1));
        }
    }
    for (name, packed) in &index.variables {
        let current = config.env.get(name).unwrap_or_default();
        if current != packed {
            return Err(changed(format!("`{name}`"), packed, current));
        }
    }
    if current.len() != index.settings.len() || index.inputs.len() != session.libraries.len() {
        return Err(Miss::DeviceLibraries);
    }
    match (index.runtime_major, runtime_major(config, runtime)) {
        (Some(packed), Some(installed)) if packed != installed => {
            return Err(Miss::Runtime { packed, installed });
        }
        _ => {}
    }
    for (library, facts) in session.libraries.values().zip(&index.inputs) {
        library
            .inputs
            .check_text(facts)
            .map_err(|stale| Miss::File {
                stale,
                dependency: library.import.map(|_| library.config.package.clone()),
            })?;
    }
    Ok(())
}

/// The name of a build's pack. All that counts of the profile is whether it keeps assertions.
pub fn file_name(config: &Config) -> String {
    let library = &config.library;
    pack::file_name(
        &library.name,
        &config.target.triple,
        library.flags.is_release(),
    )
}

/// The runtime's major version, on which host objects depend. A module has no host objects.
pub fn runtime_major(config: &Config, runtime: Option<&Runtime>) -> Option<u32> {
    let version = runtime
        .filter(|_| !config.output.is_device_only())?
        .version?;
    Some(version.0)
}

/// The names and values that must be equal for a pack to fit. Packs of format 1 store these very
/// words in this order, so a change here makes every published pack miss.
pub fn of_build(session: &Session) -> Vec<(String, String)> {
    let config = session.config;
    let kind = match config.output {
        Output::Library => "Library",
        Output::DeviceLibrary => "DeviceLibrary",
        Output::Module => "Module",
        Output::Modules => "Modules",
    };
    let kind = kind.to_owned()
        + if config.bindings {
            " with bindings"
        } else {
            ""
        };
    let exported_kernels = list(config.exported_kernels.iter().flatten());
    let mut settings = vec![
        ("the target".to_owned(), config.target.triple.clone()),
        ("the kind of output".to_owned(), kind),
        ("the exported kernels".to_owned(), exported_kernels),
    ];
    for library in session.libraries.values() {
        for (name, value) in of_library(library) {
            settings.push((format!("the {name} of `{}`", library.config.name), value));
        }
    }
    settings
}

fn of_library(library: &Library) -> Vec<(&'static str, String)> {
    let config = library.config;
    let (usual, mut sources) = (of_flags(config, &config.flags), Vec::new());
    for path in config.sources.iter().chain(&config.archives) {
        // What only some files have goes beside their names, and so changes no other pack's words.
        let mut words = config.roots.anonymize(path);
        for filter in config.filters_of(path) {
            words += &format!(" only for ({filter})");
        }
        for instance in config.instances_of(path) {
            let kernel = instance.kernel.replace(", ", ",");
            words += &format!(" with {kernel} as {}", instance.name);
        }
        let own = config.settings_of(path);
        let own = own.map_or(Vec::new(), |file| of_flags(config, &file.flags));
        for (own, usual) in own.iter().zip(&usual) {
            if own != usual {
                words += &format!(" with the {} ({})", own.0, own.1.replace(", ", " "));
            }
        }
        sources.push(words);
    }
    let groups = library.import.iter().flat_map(|import| &import.groups);
    let mut settings = vec![
        ("version", format!("{} {}", config.package, config.version)),
        ("source files", list(sources)),
        ("include folders", portable(config, &[&config.includes])),
    ];
    settings.push_all(usual);
    settings.push(("link groups", list(groups.map(|cuids| cuids.join("+")))));
    settings
}

fn of_flags(config: &library::Library, flags: &Flags) -> Vec<(&'static str, String)> {
    let portable = |lists: &[&[String]]| portable(config, lists);
    let switches = [
        ("rdc", flags.rdc),
        ("device_debug", flags.device_debug),
        ("fast_math", flags.fast_math),
    ];
    let switches_on = switches.iter().filter(|(_, on)| *on).map(|(name, _)| name);
    vec![
        ("C++ standard", flags.std.clone()),
        ("defines", list(&flags.defines)),
        ("flags", portable(&[&flags.inherited_common, &flags.common])),
        (
            "host flags",
            portable(&[&flags.inherited_host, &flags.host]),
        ),
        ("device flags", portable(&[&flags.device])),
        ("link flags", portable(&[&flags.link])),
        ("switches", list(switches_on)),
    ]
}

fn portable(config: &library::Library, lists: &[&[String]]) -> String {
    let mut words = lists.concat();
    let mut is_value = false;
    for word in &mut words {
        // A path in a macro's value ends up in the code as it is.
        let defines = is_value || word.starts_with("-D") || word.contains(",-D");
        is_value = word == "-D";
        if !defines {
            *word = config.roots.anonymize(word);
        }
    }
    list(words)
}
