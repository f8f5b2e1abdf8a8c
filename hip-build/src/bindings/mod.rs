//! Generates Rust functions that launch a library's kernels, and statics for its variables.
//!
//! ```text
//! a back end's signature jobs ─ read/ ─ compare ─ merge ─ handles ─ rust/ ─ NAME.bindings.rs
//!                                     └ stored, where nothing is built ┘
//! ```
//!
//! Types come from the compiler's debug information. They are asked for in passes of their own, so
//! that the program is the same with bindings as without.

pub mod compare;
mod handles;
mod merge;
pub mod model;
pub mod plain_symbol;
pub mod read;
mod rust;
pub mod stored;

use hip_toolchain::arch::{Arch, Platform};
use hip_toolchain::support::{CollectVec, files};
use hip_toolchain::{Error, ErrorKind, Result, report};
use merge::{Merged, Placed};
use model::{File, Kind};
use rust::{Code, Location};

use crate::config::Config;
use crate::config::library::Instance;
use crate::config::options::Output;
use crate::config::paths::Paths;
use crate::engine::job::Name;
use crate::linking::mangling;
use crate::session::{Built, Content};

/// The output of a signature job: a [`File`] as JSON.
pub const SIGNATURES: Name = Name("signatures");

/// C++ that has a signature pass show which kernel each instance is. `declared` has the pointers'
/// attributes and type, and `cast` converts to that.
pub fn pointers_to(instances: &[Instance], declared: &str, cast: &str) -> String {
    let define = |it: &Instance| {
        let (marker, name, kernel) = (it.line_marker(), pointer_to(it), &it.kernel);
        format!("{marker}{declared} {name} = {cast}({kernel});\n")
    };
    instances.iter().map(define).collect()
}

/// The variable that [`pointers_to`] defines for an instance.
pub fn pointer_to(instance: &Instance) -> String {
    format!("hip_build_pointer_to_{}", instance.name)
}

pub fn is_pointer_to_one_of(instances: &[Instance], symbol: &str) -> bool {
    instances.iter().any(|it| pointer_to(it) == symbol)
}

pub fn instance_error(Instance { kernel, source, .. }: &Instance) -> Error {
    let message =
        format!("`instantiate` names `{kernel}`, which is no kernel that `{source}` defines");
    Error::new(ErrorKind::Config, message)
        .help("call `instantiate` inside `file_with` for the file that has the `__global__` function's body")
}

/// Writes the bindings of a build. A library's members may get more symbols.
pub fn write(config: &Config, built: &mut Built, paths: &Paths) -> Result<()> {
    let mut files = compare::unite_all(&built.signatures)?;
    keep_exported(&mut files, config.exported_kernels.as_deref());
    stored::write(&paths.out_dir, &paths.name, &files)?;
    let merged = merged(files, paths.kind);
    let library = &config.library;
    check_instance_names(&merged)?;
    let in_module = |placed: &Placed| {
        let mut sources = config.sources.iter();
        let source = sources.find(|it| library.roots.portable(&it.path) == placed.path)?;
        let name = if paths.kind == Output::Modules {
            &source.name
        } else {
            &paths.name
        };
        Some(Location::Module(paths.module(name)))
    };
    let locations = match &mut built.content {
        Content::Archive(members) => handles::locate(library, &merged.entries, members)?,
        Content::Modules(_) => merged.entries.iter().map(in_module).collect_vec(),
    };
    let archs = built.archs.iter().map(Arch::to_string).collect_vec();
    render(paths, &merged, locations, Code::new(config.platform, archs))
}

/// Writes bindings that have the types of a build's, and no code.
pub fn write_unbuilt(
    mut files: Vec<File>,
    exported: Option<&[String]>,
    paths: &Paths,
) -> Result<()> {
    keep_exported(&mut files, exported);
    let merged = merged(files, paths.kind);
    let locations = merged.entries.iter().map(|_| Some(Location::Nowhere));
    let code = Code::new(Platform::default(), Vec::new());
    render(paths, &merged, locations.collect_vec(), code)
}

/// Writes a file that fails to compile. A crate that does not include it where nothing is built
/// still compiles.
pub fn write_absent(paths: &Paths, cause: &Error) -> Result<()> {
    let message = format!(
        "the signatures of `{}` are unknown: {}\nwhere the kernels compile, run `cargo hip bindings`, \
         and keep `{}` in the package",
        paths.name,
        cause.message(),
        report::stored_signatures(&paths.name),
    );
    let text = format!("::core::compile_error!({message:?});\n");
    files::write_if_changed(&paths.bindings, text.as_bytes())
}

/// Calls of the kernel that has the name would still compile, and launch the instance.
fn check_instance_names(merged: &Merged) -> Result<()> {
    let entries = merged
        .entries
        .iter()
        .filter(|it| !it.entry.symbol.is_empty());
    for instance in entries.clone().filter(|it| it.entry.kind == Kind::Instance) {
        let name = &instance.entry.name;
        if let Some(other) = entries
            .clone()
            .find(|it| it.entry.kind != Kind::Instance && it.entry.name == *name)
        {
            let message = format!(
                "`instantiate` gives the name `{}`, which `{}` defines already",
                name.local, other.path
            );
            return Err(
                Error::new(ErrorKind::Config, message).help("choose another for the instance")
            );
        }
    }
    Ok(())
}

fn keep_exported(files: &mut [File], exported: Option<&[String]>) {
    for file in files {
        file.entries.retain(|it| {
            let is_named = |name: &String| mangling::has_name(&it.symbol, name);
            it.is_variable() || exported.is_none_or(|names| names.iter().any(is_named))
        });
    }
}

fn merged(files: Vec<File>, output: Output) -> Merged {
    let mut merged = merge::merge(files, output == Output::Modules);
    for Placed { entry, .. } in &mut merged.entries {
        if entry.is_local && !entry.symbol.is_empty() && output.is_device_only() {
            let reason = "it is local to its file, and a module exports no such kernel";
            entry.obstacle = Some(reason.to_owned());
        }
    }
    merged
}

fn render(paths: &Paths, merged: &Merged, found: Vec<Option<Location>>, code: Code) -> Result<()> {
    let with_reason = |(placed, location): (&Placed, Option<Location>)| match &placed.entry.obstacle
    {
        Some(reason) => Err(reason.clone()),
        None => location.ok_or_else(|| "the host pass does not define it".to_owned()),
    };
    let locations = merged
        .entries
        .iter()
        .zip(found)
        .map(with_reason)
        .collect_vec();
    let text = rust::file(&paths.name, merged, &locations, code);
    files::write_if_changed(&paths.bindings, text.as_bytes())
}
