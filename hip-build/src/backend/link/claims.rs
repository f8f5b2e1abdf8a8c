//! Keeps a device library's state from existing twice in one program.
//!
//! Code objects cannot share variables, so a crate whose kernels use a library's variable takes over
//! the library's group: its bundle replaces the library's. Two crates cannot both do so, and neither
//! build script can see the other. Each therefore defines marker symbols, and the host linker
//! reports them as duplicates. Their names are sentences, since they are all that the user will see.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::format::bitcode::Linkage;
use hip_toolchain::support::files;
use hip_toolchain::support::text::around;
use hip_toolchain::{Error, ErrorKind, Result};
use object::elf::{SHF_ALLOC, SHF_GNU_RETAIN};

use super::{Plan, Program, Unit};
use crate::backend::Session;
use crate::config::library::Library;
use crate::config::options::Output;
use crate::format::archive::Member;
use crate::format::elf::{Binding, NewObject};
use crate::format::mangling;

/// The name of the object that holds the markers.
const CLAIMS_MEMBER: &str = "claims.o";

/// What a library's groups take from the libraries below it.
#[derive(Default)]
pub struct Claims {
    markers: BTreeSet<String>,
    required: BTreeSet<String>,
    /// The variables of other libraries, for people.
    variables: BTreeSet<String>,
}

impl Claims {
    /// Fails for a module that would have its own instance of a library's variable.
    pub fn of(session: &Session, program: &Program, plan: &Plan) -> Result<Self> {
        let claims = Self::collect(session, program, plan);
        match claims.variables.first() {
            Some(variable) if session.config.output == Output::Module => Err(Error::new(
                ErrorKind::Link,
                format!("the module's kernels use the device variable {variable}, and a module cannot share it"),
            )
            .help("pass its address to the kernels as an argument, or build them with `compile`")),
            _ => Ok(claims),
        }
    }

    fn collect(session: &Session, program: &Program, plan: &Plan) -> Self {
        let config = session.config;
        let mut claims = Self::default();
        if config.imports.is_empty() && config.exported_includes.is_empty() {
            return claims;
        }
        let mut variables_of_headers = BTreeSet::new();
        let mut variables_of_libraries = BTreeSet::new();
        for &index in plan.groups.iter().flat_map(|group| &group.residents) {
            let unit = &program.units[index];
            let state = program
                .interfaces
                .iter()
                .flat_map(|interfaces| interfaces[index].state());
            if unit.is_own() {
                let shared = state
                    .filter(|symbol| matches!(symbol.linkage, Linkage::Inline | Linkage::Weak));
                variables_of_headers.extend(shared.map(|symbol| symbol.name.as_str()));
            } else {
                let names: BTreeSet<&str> = state.map(|symbol| symbol.name.as_str()).collect();
                claims.claim_unit(session, unit, &names);
                variables_of_libraries.extend(names);
            }
        }
        for variable in variables_of_headers.difference(&variables_of_libraries) {
            // The deepest library that spells the name is the one that defines it.
            let mut exports = config.imports.iter().rev();
            let own = &config.library;
            if let Some(export) = exports.find(|export| headers_spell(&export.includes, variable)) {
                claims.claim_variable(variable, &export.package, &export.version);
            } else if headers_spell(&config.exported_includes, variable) {
                claims
                    .markers
                    .insert(sentence(variable, &own.package, &own.version));
            }
        }
        claims
    }

    fn claim_variable(&mut self, variable: &str, package: &str, tag: &str) {
        self.markers.insert(sentence(variable, package, tag));
        self.variables
            .insert(format!("`{}` of {package}", mangling::short_name(variable)));
    }

    fn claim_unit(&mut self, session: &Session, unit: &Unit, state: &BTreeSet<&str>) {
        let party = &session.parties[unit.party];
        let registers = party
            .import
            .is_some_and(|import| import.registering.contains(&unit.id));
        if state.is_empty() && !registers {
            return;
        }
        // In a chain of libraries, each takes the group from the one below it.
        let mut imports = session.parties.iter().filter_map(|party| party.import);
        let holder =
            imports.find(|import| import.groups.iter().any(|group| group.contains(&unit.id)));
        let tag = format!(
            "{} {}",
            holder
                .map_or(party.library, |import| &import.library)
                .id()
                .short(),
            unit.id
        );
        let package = &party.library.package;
        self.markers.insert(format!(
            "hip-build: two libraries need the one instance of {} [{tag}]",
            unit.name.replace('@', "_")
        ));
        state
            .iter()
            .for_each(|variable| self.claim_variable(variable, package, &tag));
        // The runtime allocates a managed variable when the library's own host code registers it.
        if state.iter().any(|name| name.ends_with(".managed")) {
            self.required
                .insert(presence_marker(party.library, &unit.id));
        }
    }

    /// Whether a library has [`Self::member`]. One from a pack has nothing but its members to show it.
    pub fn are_among(members: &[Member]) -> bool {
        members.iter().any(|member| member.name == CLAIMS_MEMBER)
    }

    /// The object that holds the markers, if there are any.
    pub fn member(&self, machine: u16) -> Option<Member> {
        self.markers.first()?;
        let mut object = NewObject::new(machine);
        // mold reports no duplicates in sections that it has collected as garbage.
        let section = object.section(".rodata.hip_claims", SHF_ALLOC | SHF_GNU_RETAIN, 1, &[0]);
        self.markers
            .iter()
            .for_each(|marker| object.define(marker, section, Binding::Strong));
        self.required
            .iter()
            .for_each(|marker| object.require(marker));
        Some(Member {
            name: CLAIMS_MEMBER.to_owned(),
            bytes: object.finish(),
        })
    }
}

/// What a device library's host object defines, so that a program without it fails to link.
pub fn presence_marker(library: &Library, unit_id: &str) -> String {
    let name = library.package.replace('-', "_");
    format!(
        "hip-build: add `use {name} as _;` to the crate whose kernels use its variables [{unit_id}]"
    )
}

fn sentence(variable: &str, package: &str, tag: &str) -> String {
    format!(
        "hip-build: the device variable `{}` of {package} is used by the kernels of two libraries; \
         move them into one, or make one a device library of the other [{tag}]",
        mangling::short_name(variable)
    )
}

/// Whether an inline or template variable comes from a library's headers, going by its names.
fn headers_spell(folders: &[Utf8PathBuf], variable: &str) -> bool {
    let mut missing = mangling::identifiers(variable);
    folders
        .iter()
        .for_each(|folder| strike_out(folder, &mut missing, 0));
    !folders.is_empty() && missing.is_empty()
}

fn strike_out(folder: &Utf8Path, words: &mut Vec<&str>, depth: usize) {
    const DEEPEST: usize = 16;
    let is_word_byte =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    for name in files::names_in(folder)
        .iter()
        .filter(|name| !name.starts_with('.'))
    {
        let path = folder.join(name);
        match std::fs::read(&path) {
            Ok(text) => {
                words.retain(|word| {
                    let mut uses = around(&text, word);
                    !uses.any(|(before, after)| {
                        !is_word_byte(before.last()) && !is_word_byte(after.first())
                    })
                });
            }
            Err(_) if depth < DEEPEST && !path.join("CACHEDIR.TAG").exists() => {
                strike_out(&path, words, depth + 1)
            }
            Err(_) => {}
        }
    }
}
