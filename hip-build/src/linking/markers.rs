//! Keeps a device library's variables from existing twice in one program.
//!
//! Code objects cannot share variables. So a crate whose kernels use a library's variable takes over
//! the library's link group: the crate's bundle replaces the library's. Two crates cannot both do
//! that, and neither build script can see the other. Each therefore defines marker symbols, which
//! the host linker reports as duplicates. The names are sentences, since the user sees nothing else.
//!
//! A group whose variables the crate does not reach may be taken over too, because function pointers
//! could pass between them. That is *optional*: of several such crates, the linker picks the first.

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::format::bitcode::Linkage;
use hip_toolchain::format::elf::{SHF_ALLOC, SHF_GNU_RETAIN};
use hip_toolchain::support::{SortedSet, files, os};
use hip_toolchain::{Error, ErrorKind, Result};

use super::mangling;
use crate::config::Config;
use crate::config::library::Library;
use crate::config::options::Output;
use crate::groups::{Grouping, Program, Unit};
use crate::ids::UnitId;
use crate::object::archive::Member;
use crate::object::elf::{Binding, NewObject};
use crate::session::Session;

/// The archive member that holds the markers. Packs of format 1 store it under this name.
const MEMBER_NAME: &str = "claims.o";

/// What the compiler has said of the things that a library may share with others.
#[derive(Default)]
pub struct Sharing {
    /// The units of other libraries whose takeover is optional.
    pub optional: SortedSet<UnitId>,
    /// The inline, template and weak variables that are `const`, and so can exist many times.
    constants: SortedSet<String>,
    /// The others, each with the real path of the file that declares it.
    files: Vec<(String, String)>,
}

impl Sharing {
    pub fn declare(&mut self, variable: &str, is_const: bool, file: Option<String>) {
        if is_const {
            self.constants.insert(variable.to_owned());
        } else if let (Some(file), None) = (file, self.file_of(variable)) {
            self.files.push((variable.to_owned(), file));
        }
    }

    fn file_of(&self, variable: &str) -> Option<&Utf8Path> {
        let found = self.files.iter().find(|(name, _)| name == variable);
        found.map(|(_, file)| Utf8Path::new(file))
    }
}

/// The binding of the symbols by which host objects find their linked device code. A device library's
/// are weak, so that those of a crate that takes its group over win.
pub fn device_code_binding(config: &Config) -> Binding {
    match config.output {
        Output::DeviceLibrary => Binding::Weak,
        Output::Library | Output::Module | Output::Modules => Binding::Strong,
    }
}

/// The object with the markers for what a library takes over, if it takes over anything.
///
/// Fails for a module, which would have its own instance of a library's variable.
pub fn member(
    session: &Session,
    program: &Program,
    grouping: &Grouping,
    sharing: &Sharing,
) -> Result<Option<Member>> {
    let markers = Markers::collect(session, program, grouping, sharing);
    match markers.variables.first() {
        Some(variable) if session.config.output.is_device_only() => Err(Error::new(
            ErrorKind::Link,
            format!("the module's kernels use the device variable {variable}, and a module cannot share it"),
        )
        .help("pass its address to the kernels as an argument, or build them with `compile`")),
        _ => Ok(markers.to_member(session.config.target.elf_machine)),
    }
}

/// An object named `name` whose `defined` markers no other library of the program may have.
pub fn unique(config: &Config, name: &str, defined: SortedSet<String>) -> Option<Member> {
    let markers = Markers {
        defined,
        ..Markers::default()
    };
    let Member { bytes, .. } = markers.to_member(config.target.elf_machine)?;
    let name = name.to_owned();
    Some(Member { name, bytes })
}

/// Whether an archive has the object that [`member`] returns. A library from a pack has no other
/// record of having taken something over.
pub fn are_among(members: &[Member]) -> bool {
    members.iter().any(|member| member.name == MEMBER_NAME)
}

/// Whether the markers say that the takeover of a unit is optional. Its symbols must then be weak.
pub fn is_optional(members: &[Member], cuid: &str) -> bool {
    let mut with_markers = members.iter().filter(|member| member.name == MEMBER_NAME);
    with_markers.any(|member| os::find(&member.bytes, optional_marker(cuid).as_bytes()).is_some())
}

fn optional_marker(cuid: &str) -> String {
    format!("hip-build: optional takeover [{cuid}]")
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
    /// Those that any number of archives may have here, while none has them in `defined`.
    shared: SortedSet<String>,
    required: SortedSet<String>,
    /// The variables of other libraries that are taken over, as messages name them.
    variables: SortedSet<String>,
}

impl Markers {
    fn collect(
        session: &Session,
        program: &Program,
        grouping: &Grouping,
        sharing: &Sharing,
    ) -> Self {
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
                markers.take_over_unit(session, unit, &names, sharing.optional.contains(&id));
                from_other_libraries.extend(names);
            }
        }
        for variable in from_headers {
            if from_other_libraries.contains(&variable) || sharing.constants.contains(variable) {
                continue;
            }
            // A variable belongs to each library that exports its header. Where the compiler does not
            // tell which header that is, it could be any.
            let file = sharing.file_of(variable);
            let is_from = |folders: &[Utf8PathBuf]| {
                let has_it = |folder: &Utf8PathBuf| {
                    file.is_none_or(|file| file.starts_with(files::real_path(folder)))
                };
                folders.iter().any(has_it)
            };
            let marker = |package: &str, version: &str| {
                variable_marker(variable, package, &format!("{version} {variable}"))
            };
            if is_from(&config.exported_includes) {
                let own = &config.library;
                markers.defined.insert(marker(&own.package, &own.version));
            }
            for export in config
                .imports
                .iter()
                .filter(|export| is_from(&export.includes))
            {
                markers
                    .defined
                    .insert(marker(&export.package, &export.version));
                if file.is_some() {
                    markers.name_variable(variable, &export.package);
                }
            }
        }
        markers
    }

    fn name_variable(&mut self, variable: &str, package: &str) {
        let name = mangling::short_name(variable);
        self.variables.insert(format!("`{name}` of {package}"));
    }

    fn take_over_unit(
        &mut self,
        session: &Session,
        unit: &Unit,
        variables: &SortedSet<&str>,
        is_optional: bool,
    ) {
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
        // A device library's takeover is weak too, and must not lose to an optional one.
        let contested = format!(
            "hip-build: a device library and another crate both need {file} in their link; \
             make the first a dependency of the second [{tag}]"
        );
        if is_optional {
            self.shared.extend([contested, optional_marker(&unit.cuid)]);
            return;
        }
        if session.config.output == Output::DeviceLibrary {
            self.defined.insert(contested);
        }
        (self.defined).insert(format!(
            "hip-build: two libraries need the one instance of {file} [{tag}]"
        ));
        let package = &library.config.package;
        for variable in variables {
            self.defined
                .insert(variable_marker(variable, package, &tag));
            self.name_variable(variable, package);
        }
        // The runtime allocates a managed variable when the library's own host code registers it.
        if variables.iter().any(|name| name.ends_with(".managed")) {
            self.required
                .insert(presence_marker(library.config, &unit.cuid));
        }
    }

    fn to_member(&self, machine: u16) -> Option<Member> {
        self.defined.first().or(self.shared.first())?;
        let mut object = NewObject::new(machine);
        // Retained, because mold reports no duplicates in a section that `--gc-sections` drops.
        let (name, flags) = (".rodata.hip_markers", SHF_ALLOC | SHF_GNU_RETAIN);
        let section = object.section(name, flags, 1, &[0]);
        for marker in &self.defined {
            object.define(marker, section, Binding::Strong);
        }
        for marker in &self.shared {
            object.define_once(marker, name, flags);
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
