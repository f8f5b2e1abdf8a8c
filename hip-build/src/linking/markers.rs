//! Keeps a device library's variables from existing twice in one program.
//!
//! Code objects cannot share variables. So a crate whose kernels use a library's variable takes over
//! the library's link group: the crate's bundle replaces the library's. Two crates cannot both do
//! that, and neither build script can see the other. Each therefore defines marker symbols, which
//! the host linker reports as duplicates. The names are sentences, since the user sees nothing else.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::format::bitcode::Linkage;
use hip_toolchain::support::text::around;
use hip_toolchain::support::{SortedSet, files};
use hip_toolchain::{Error, ErrorKind, Result};
use object::elf::{SHF_ALLOC, SHF_GNU_RETAIN};

use super::mangling;
use crate::config::Config;
use crate::config::library::Library;
use crate::config::options::Output;
use crate::groups::{Grouping, Program, Unit};
use crate::object::archive::Member;
use crate::object::elf::{Binding, NewObject};
use crate::session::Session;

/// The archive member that holds the markers. Packs store it under this name.
const MEMBER_NAME: &str = "claims.o";

/// The binding of the symbols by which host objects find their linked device code. A device library's
/// are weak, so that those of a crate that takes its group over win.
pub fn device_code_binding(config: &Config) -> Binding {
    match config.output {
        Output::DeviceLibrary => Binding::Weak,
        Output::Library | Output::Module => Binding::Strong,
    }
}

/// The object with the markers for what a library takes over, if it takes over anything.
///
/// Fails for a module, which would have its own instance of a library's variable.
pub fn member(session: &Session, program: &Program, grouping: &Grouping) -> Result<Option<Member>> {
    let markers = Markers::collect(session, program, grouping);
    match markers.variables.first() {
        Some(variable) if session.config.output == Output::Module => Err(Error::new(
            ErrorKind::Link,
            format!("the module's kernels use the device variable {variable}, and a module cannot share it"),
        )
        .help("pass its address to the kernels as an argument, or build them with `compile`")),
        _ => Ok(markers.to_member(session.config.target.elf_machine)),
    }
}

/// Whether an archive has the object that [`member`] returns. A library from a pack has no other
/// record of having taken something over.
pub fn are_among(members: &[Member]) -> bool {
    members.iter().any(|member| member.name == MEMBER_NAME)
}

/// A symbol that a device library's host object defines. A crate that needs the object to be in the
/// program refers to it, so that the link fails with this advice if rustc leaves the library out.
pub fn presence_marker(library: &Library, cuid: &str) -> String {
    let name = library.package.replace('-', "_");
    format!(
        "hip-build: add `use {name} as _;` to the crate whose kernels use its variables [{cuid}]"
    )
}

#[derive(Default)]
struct Markers {
    defined: SortedSet<String>,
    required: SortedSet<String>,
    /// The variables of other libraries that are taken over, as messages name them.
    variables: SortedSet<String>,
}

impl Markers {
    fn collect(session: &Session, program: &Program, grouping: &Grouping) -> Self {
        let config = session.config;
        let mut markers = Self::default();
        if config.imports.is_empty() && config.exported_includes.is_empty() {
            return markers;
        }
        let mut from_headers = SortedSet::new();
        let mut from_other_libraries = SortedSet::new();
        for &id in grouping.values().flat_map(|group| &group.owned) {
            let unit = program.unit(id);
            let state = program
                .interfaces(id)
                .flat_map(|interface| interface.state());
            if unit.is_own() {
                let mergeable = state
                    .filter(|symbol| matches!(symbol.linkage, Linkage::Inline | Linkage::Weak));
                from_headers.extend(mergeable.map(|symbol| symbol.name.as_str()));
            } else {
                let names: SortedSet<&str> = state.map(|symbol| symbol.name.as_str()).collect();
                markers.take_over_unit(session, unit, &names);
                from_other_libraries.extend(names);
            }
        }
        for variable in from_headers {
            if from_other_libraries.contains(&variable) {
                continue;
            }
            // Of the libraries whose headers mention the variable, the deepest one defines it.
            let mut exports = config.imports.iter().rev();
            let own = &config.library;
            if let Some(export) = exports.find(|export| headers_mention(&export.includes, variable))
            {
                markers.take_over_variable(variable, &export.package, &export.version);
            } else if headers_mention(&config.exported_includes, variable) {
                let marker = variable_marker(variable, &own.package, &own.version);
                markers.defined.insert(marker);
            }
        }
        markers
    }

    fn take_over_variable(&mut self, variable: &str, package: &str, tag: &str) {
        self.defined.insert(variable_marker(variable, package, tag));
        let name = mangling::short_name(variable);
        self.variables.insert(format!("`{name}` of {package}"));
    }

    fn take_over_unit(&mut self, session: &Session, unit: &Unit, variables: &SortedSet<&str>) {
        let library = &session.libraries[unit.library];
        let registers =
            (library.import).is_some_and(|import| import.registering.contains(&unit.cuid));
        if variables.is_empty() && !registers {
            return;
        }
        // In a chain of libraries, each takes the group over from the one below it, which is no
        // conflict. So the tag names the library that had the group last.
        let previous_owner = (session.imports())
            .find(|import| import.groups.iter().any(|group| group.contains(&unit.cuid)))
            .map_or(library.config, |import| &import.library);
        let tag = format!("{} {}", previous_owner.id().short(), unit.cuid);
        // Linkers read what follows an `@` as a symbol version.
        let file = unit.name.replace('@', "_");
        (self.defined).insert(format!(
            "hip-build: two libraries need the one instance of {file} [{tag}]"
        ));
        for variable in variables {
            self.take_over_variable(variable, &library.config.package, &tag);
        }
        // The runtime allocates a managed variable when the library's own host code registers it.
        if variables.iter().any(|name| name.ends_with(".managed")) {
            self.required
                .insert(presence_marker(library.config, &unit.cuid));
        }
    }

    fn to_member(&self, machine: u16) -> Option<Member> {
        self.defined.first()?;
        let mut object = NewObject::new(machine);
        // Retained, because mold reports no duplicates in a section that `--gc-sections` drops.
        let section = object.section(".rodata.hip_claims", SHF_ALLOC | SHF_GNU_RETAIN, 1, &[0]);
        for marker in &self.defined {
            object.define(marker, section, Binding::Strong);
        }
        for marker in &self.required {
            object.require(marker);
        }
        Some(Member {
            name: MEMBER_NAME.to_owned(),
            bytes: object.finish(),
        })
    }
}

fn variable_marker(variable: &str, package: &str, tag: &str) -> String {
    format!(
        "hip-build: the device variable `{}` of {package} is used by the kernels of two libraries; \
         move them into one, or make one a device library of the other [{tag}]",
        mangling::short_name(variable)
    )
}

/// Whether the files below `folders` have every identifier of a variable's mangled name. If they do,
/// the variable, which is inline or a template, is taken to come from them.
fn headers_mention(folders: &[Utf8PathBuf], variable: &str) -> bool {
    let mut missing = mangling::identifiers(variable);
    for folder in folders {
        remove_words_found(folder, &mut missing, 0);
    }
    !folders.is_empty() && missing.is_empty()
}

fn remove_words_found(folder: &Utf8Path, words: &mut Vec<&str>, depth: usize) {
    // Symbolic links can lead in a circle.
    const MAX_DEPTH: usize = 16;
    let is_word_byte =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let is_whole_word = |(before, after): (&[u8], &[u8])| {
        !is_word_byte(before.last()) && !is_word_byte(after.first())
    };
    for name in files::names_in(folder)
        .iter()
        .filter(|name| !name.starts_with('.'))
    {
        let path = folder.join(name);
        match std::fs::read(&path) {
            Ok(text) => words.retain(|word| !around(&text, word).any(is_whole_word)),
            // A folder, unless it is a build's output.
            Err(_) if depth < MAX_DEPTH && !path.join("CACHEDIR.TAG").exists() => {
                remove_words_found(&path, words, depth + 1)
            }
            Err(_) => {}
        }
    }
}
