//! The last stage: writes the output and tells Cargo about it.

pub mod cargo;
mod index;
mod link;
pub mod modules;
pub mod placeholder;
mod rewritten;
pub mod script;
pub mod watch;

use camino::Utf8Path;
use cargo::Directives;
use hip_toolchain::format::json::{self, Json};
use hip_toolchain::report::{LimitedFile, Report};
use hip_toolchain::support::{CollectVec, SortedSet, files};
use hip_toolchain::{IoContext, Result};
use script::Script;

use crate::config::Config;
use crate::config::exports::{self, DeviceLibrary, Export};
use crate::config::options::Output;
use crate::config::paths::Paths;
use crate::linking::{host_code, markers};
use crate::object::archive;
use crate::session::{Built, Content};

/// Writes the archive or the modules with their index, and adds the directives that link them.
pub fn output(
    config: &Config,
    mut built: Built,
    paths: &Paths,
    report: &mut Report,
    script: &mut Script,
) -> Result<()> {
    let (library, path) = (&config.library, paths.output.as_path());
    let (mut with_code, mut by_file) = (SortedSet::new(), Vec::new());
    for source in &config.sources {
        let mut archs = built.archs.clone();
        let is_compiled = library.sources.contains(&source.path);
        archs.retain(|arch| is_compiled && library.builds(&source.path, arch));
        let file = library.roots.portable(&source.path);
        if archs.len() < built.archs.len() {
            let (file, archs) = (file.clone(), index::names(&archs));
            report.limited_files.push(LimitedFile { file, archs });
        }
        with_code.extend(archs.iter().cloned());
        by_file.push((file, archs));
    }
    if config.sources.is_empty() || !library.archives.is_empty() {
        with_code.extend(built.archs.iter().cloned());
    }
    report.archs = index::names(&built.archs);
    #[cfg(feature = "bindings")]
    if config.bindings {
        crate::bindings::write(config, &mut built, paths)?;
    }
    let archive = match &mut built.content {
        Content::Modules(made) => {
            let for_sources = modules::for_sources(config, std::mem::take(made));
            report.modules = modules::write(paths, &config.sources, for_sources)?;
            None
        }
        Content::Archive(members) => {
            host_code::complete(config, members)?;
            files::write_with(path, |out| {
                archive::write(members, out).cannot("write", path)
            })?;
            let text = index::of_library(&with_code, &by_file);
            files::write(&paths.index, text.as_bytes())?;
            Some(path)
        }
    };
    if config.cargo_metadata {
        link::add(config, &built, archive, &mut script.directives)?;
    }
    script.describe_build(&paths.name, &with_code, Some(config.platform));
    if config.env.peek("CARGO_MANIFEST_LINKS").is_some() {
        export(config, &built, path, &mut script.directives)?;
    }
    Ok(())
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
            .collect_vec(),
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
