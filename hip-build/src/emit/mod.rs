//! The last stage: writes the output and tells Cargo about it.

pub mod cargo;
pub mod watch;

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use cargo::Directives;
use hip_toolchain::format::json::{self, Json};
use hip_toolchain::support::files;
use hip_toolchain::{IoContext, Result};

use crate::config::exports::{self, DeviceLibrary, Export};
use crate::config::options::Output;
use crate::config::{self, Config};
use crate::linking::{host_code, markers};
use crate::object::archive;
use crate::session::{Built, Content};

/// Writes the archive or module to `path`, and adds the directives that link it.
pub fn output(
    config: &Config,
    built: &mut Built,
    path: &Utf8Path,
    directives: &mut Directives,
) -> Result<()> {
    match &mut built.content {
        Content::Module(bytes) => files::write(path, bytes)?,
        Content::Archive(members) => {
            host_code::complete(config, members)?;
            files::write_with(path, |out| {
                archive::write(members, out).cannot("write", path)
            })?;
            link(config, built, &unique_name(config, path)?, directives);
        }
    }
    let archs: Vec<String> = built.archs.iter().map(ToString::to_string).collect();
    directives.describe_build(&archs.join(","), &config.platform.to_string());
    if config.env.peek("CARGO_MANIFEST_LINKS").is_some() {
        export(config, built, path, directives)?;
    }
    Ok(())
}

/// Links the archive to a second name that no other library has, and returns that name.
///
/// rustc finds archives by name and unpacks those of all dependencies into one folder, so of two
/// crates that both say `compile("kernels")` it would link one twice and the other not at all.
fn unique_name(config: &Config, archive: &Utf8Path) -> Result<String> {
    let name = format!("{}-{}", config.library.name, config.library.id().short());
    let alias = config::output_path(&config.out_dir, &name, Output::Library);
    let _ = fs::remove_file(&alias);
    fs::hard_link(archive, &alias)
        .or_else(|_| fs::copy(archive, &alias).map(drop))
        .cannot("write", &alias)?;
    Ok(name)
}

fn link(config: &Config, built: &Built, name: &str, directives: &mut Directives) {
    directives.add("rustc-link-search", format!("native={}", config.out_dir));
    // Nothing refers to the constructors that register kernels, so a plain link would drop them.
    directives.add("rustc-link-lib", format!("static:+whole-archive={name}"));
    for folder in &built.runtime_folders {
        directives.add("rustc-link-search", format!("native={folder}"));
    }
    for library in &built.runtime_libraries {
        directives.add("rustc-link-lib", library);
    }
    let cxx_library = cxx_library(config);
    if let Some(library) = cxx_library {
        directives.add("rustc-link-lib", library);
    }
    // rustc leaves out a dependency that no Rust code names, though our host code may call into it.
    // At the end of this package's own link lines, its archive supplies what `host_code` could not.
    let archives: Vec<&Utf8PathBuf> = config
        .imports
        .iter()
        .filter_map(|export| export.device.as_ref())
        // An archive that takes over another's link group works only if it is linked whole, for its
        // markers, and ahead of that other archive. At the end of the line it would be neither.
        .filter(|device| !device.takes_over_state)
        .map(|device| &device.archive)
        .collect();
    if !archives.is_empty() {
        archives
            .iter()
            .for_each(|archive| directives.add("rustc-link-arg", archive));
        let shared = cxx_library.filter(|library| !library.contains('='));
        shared
            .into_iter()
            .chain(["m", "c"])
            .for_each(|library| directives.add("rustc-link-arg", format!("-l{library}")));
    }
}

/// The C++ standard library to link. By `cc`'s convention, an empty `CXXSTDLIB` means that the user links it.
fn cxx_library(config: &Config) -> Option<&str> {
    match config.env.get_for_target("CXXSTDLIB") {
        Some((_, library)) => Some(library),
        None if config.env.iter().any(|(name, _)| name == "CXXSTDLIB") => None,
        None if config
            .library
            .flags
            .given()
            .any(|flag| flag == "-stdlib=libc++") =>
        {
            Some("c++")
        }
        None => Some("stdc++"),
    }
}

/// Tells the build scripts of dependent crates about exported headers and device code.
fn export(
    config: &Config,
    built: &Built,
    archive: &Utf8Path,
    directives: &mut Directives,
) -> Result<()> {
    let library = &config.library;
    let device = (config.output == Output::DeviceLibrary).then(|| DeviceLibrary {
        library: library.clone(),
        platform: config.platform,
        archive: archive.to_owned(),
        takes_over_state: matches!(&built.content, Content::Archive(members) if markers::are_among(members)),
        groups: built.layout.groups.clone(),
        registering: built.layout.registering.clone(),
    });
    if device.is_none() && config.exported_includes.is_empty() {
        return Ok(());
    }
    let export = Export {
        format: exports::FORMAT,
        path: config.work_dir().join("export.json"),
        package: library.package.clone(),
        version: library.version.clone(),
        package_dir: library.roots.package().to_owned(),
        out_dir: config.out_dir.clone(),
        includes: config.exported_includes.clone(),
        imports: config
            .imports
            .iter()
            .map(|import| import.path.clone())
            .collect(),
        device,
    };
    write_json(&export.path, &export)?;
    let key = format!("{}{}", exports::KEY_PREFIX, library.id().short());
    directives.add(&key, &export.path);
    // For dependents that use `cc` or `bindgen`.
    if let Some(folder) = export.includes.first() {
        directives.add("include", folder);
    }
    Ok(())
}

pub fn write_json(path: &Utf8Path, value: &impl Json) -> Result<()> {
    files::write(path, json::to_string(value).as_bytes())
}
