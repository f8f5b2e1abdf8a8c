//! Writes modules and their index.

use hip_toolchain::support::{CollectVec, files};
use hip_toolchain::{Error, ErrorKind, Result, report};

use super::index;
use crate::config::Config;
use crate::config::options::Output;
use crate::config::paths::{PTX_SUFFIX, Paths};
use crate::config::sources::Source;
use crate::session::Module;

/// Of a module for each source, puts an empty one in the place of each that is for the other vendor.
pub fn for_sources(config: &Config, made: Vec<Module>) -> Vec<Module> {
    if config.output != Output::Modules {
        return made;
    }
    let (mut made, mut all) = (made.into_iter(), Vec::new());
    for source in &config.sources {
        let is_compiled = config.library.sources.contains(&source.path);
        all.push(
            is_compiled
                .then(|| made.next())
                .flatten()
                .unwrap_or_default(),
        );
    }
    all
}

/// Writes the one module, or that of each source. One that `modules` lacks is empty, since the same
/// Rust code has to compile for any archs.
pub fn write(
    paths: &Paths,
    sources: &[Source],
    modules: Vec<Module>,
) -> Result<Vec<report::Module>> {
    let names: Vec<&str> = match paths.kind {
        Output::Modules => sources
            .iter()
            .map(|source| source.name.as_str())
            .collect_vec(),
        _ => vec![&paths.name],
    };
    let (mut modules, mut entries, mut written) = (modules.into_iter(), Vec::new(), Vec::new());
    for name in names {
        let (module, file) = (modules.next().unwrap_or_default(), paths.module(name));
        let (path, archs) = (paths.out_dir.join(&file), index::names(&module.archs));
        files::write(&path, &module.bytes)?;
        let mut ptx = None;
        if let Some(text) = &module.ptx {
            files::write(
                &paths.out_dir.join(ptx.insert(file.clone() + PTX_SUFFIX)),
                text,
            )?;
        }
        entries.push(index::Entry {
            name,
            archs: archs.clone(),
            file,
            ptx,
        });
        written.push(report::Module { path, archs });
    }
    files::write(&paths.index, index::of_modules(&entries).as_bytes())?;
    Ok(written)
}

/// Fails if two sources' modules would have one name in Rust.
pub fn check_names(sources: &[Source]) -> Result<()> {
    let names = sources
        .iter()
        .map(|it| index::identifier(&it.name))
        .collect_vec();
    for (later, name) in names.iter().enumerate() {
        if let Some(earlier) = names[..later].iter().position(|it| it == name) {
            let (first, second) = (&sources[earlier].path, &sources[later].path);
            let message = format!("the modules of `{first}` and `{second}` would both be `{name}`");
            return Err(Error::new(ErrorKind::Config, message).help(
                "rename one, build it in another call, or add their common folder with `dir`, which names a module by its path below it",
            ));
        }
    }
    Ok(())
}
