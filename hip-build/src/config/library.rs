//! A library's sources and flags: all that it takes to compile it, for any arch.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::digest::Digest;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::{SortedSet, files, sort};
use hip_toolchain::{Error, ErrorKind, IoContext, Result, json_struct, spelling};

use super::flags::Flags;
use super::options::Options;
use crate::roots::Roots;

/// A library to compile. Its paths are spelled as on the compiler's command line: relative to the
/// package wherever possible.
#[derive(Clone, Debug)]
pub struct Library {
    pub package: String,
    pub version: String,
    pub name: String,
    pub roots: Roots,
    pub sources: Vec<String>,
    /// Archives and objects with relocatable device code that were built outside hip-build.
    pub archives: Vec<String>,
    pub includes: Vec<String>,
    pub precompile: Vec<String>,
    pub flags: Flags,
}

json_struct!(Library {
    package,
    version,
    name,
    roots,
    sources,
    archives,
    includes,
    precompile,
    flags
});

impl Library {
    pub fn resolve(
        options: &Options,
        name: &str,
        roots: Roots,
        imported_includes: &[String],
        flags: Flags,
        env: &Env,
    ) -> Result<Self> {
        let for_compiler = |paths: &[PathBuf]| -> Result<Vec<String>> {
            let convert =
                |path: &PathBuf| Ok(roots.for_compiler(&one_line(files::utf8(path.clone())?)?));
            paths.iter().map(convert).collect()
        };
        let mut sources = for_compiler(&options.files)?;
        for folder in for_compiler(&options.dirs)? {
            env.watch(roots.locate(&folder));
            find_sources(
                &roots,
                Utf8Path::new(&folder),
                &mut SortedSet::new(),
                &mut sources,
            )?;
        }
        let mut includes = for_compiler(&options.includes)?;
        let exported = for_compiler(&options.exported_includes)?;
        (exported.iter()).try_for_each(|folder| require(&roots, folder, "exported folder"))?;
        includes.extend(exported);
        includes.extend_from_slice(imported_includes);
        Ok(Self {
            package: env.cargo("CARGO_PKG_NAME")?.to_owned(),
            version: env.cargo("CARGO_PKG_VERSION")?.to_owned(),
            name: name.to_owned(),
            sources: distinct_files(&roots, sources, "source file")?,
            archives: distinct_files(
                &roots,
                for_compiler(&options.device_archives)?,
                "device archive",
            )?,
            includes,
            precompile: for_compiler(&options.precompile)?,
            flags,
            roots,
        })
    }

    /// Returns an ID that differs between any two libraries of a program, and is the same in every
    /// checkout.
    pub fn id(&self) -> Digest {
        Digest::of_parts([&self.package, &self.version, &self.name])
    }

    /// Returns such an ID for one translation unit. `path` must not depend on the checkout's
    /// location.
    pub fn unit_id(&self, path: &str) -> String {
        let parts = [&self.package, &self.version, &self.name, path];
        Digest::of_parts(parts).short().to_owned()
    }

    /// Returns `-ffile-prefix-map` flags for the root folders that this library's paths use. Unused
    /// roots are left out: a launcher would hash their flags, and so miss in every other checkout.
    pub fn prefix_maps(&self) -> Vec<String> {
        let words = self
            .sources
            .iter()
            .chain(&self.includes)
            .map(String::as_str);
        let words: Vec<&str> = words
            .chain(self.flags.given())
            .filter(|word| word.contains('/'))
            .collect();
        let used =
            (self.roots.all()).filter(|(_, folder)| words.iter().any(|word| word.contains(folder)));
        let mut maps: Vec<String> = used
            .map(|(name, folder)| format!("-ffile-prefix-map={folder}={name}"))
            .collect();
        // Clang uses the last map that matches, so the innermost folder goes last.
        maps.reverse();
        maps
    }
}

/// Rejects a path with a line break, which neither Cargo's directives nor a depfile can hold.
fn one_line(path: Utf8PathBuf) -> Result<Utf8PathBuf> {
    if path.as_str().contains(['\n', '\r']) {
        let message = format!("the path {path:?} has a line break in it");
        return Err(Error::new(ErrorKind::Config, message)
            .help("rename it: Cargo cannot track such a path"));
    }
    Ok(path)
}

/// Adds every `*.hip` file below a folder, except hidden entries and target folders.
fn find_sources(
    roots: &Roots,
    folder: &Utf8Path,
    visited: &mut SortedSet<OsString>,
    sources: &mut Vec<String>,
) -> Result<()> {
    require(roots, folder.as_str(), "source folder")?;
    let absolute = Utf8PathBuf::from(roots.locate(folder.as_str()));
    let is_build_output = !visited.is_empty() && files::is_build_output(&absolute);
    // `visited` stops cycles of symbolic links.
    if is_build_output || !visited.insert(absolute.canonicalize().cannot("read", &absolute)?.into())
    {
        return Ok(());
    }
    let mut entries = Vec::new();
    for entry in fs::read_dir(&absolute).cannot("list", &absolute)? {
        let entry = entry.cannot("list", &absolute)?;
        entries.push((entry.file_name(), entry.path().is_dir()));
    }
    sort(&mut entries);
    for (name, is_folder) in entries {
        let bytes = name.as_encoded_bytes();
        if bytes.starts_with(b".") || !(is_folder || bytes.ends_with(b".hip")) {
            continue;
        }
        let path = one_line(files::utf8(folder.as_std_path().join(name))?)?;
        if is_folder {
            find_sources(roots, &path, visited, sources)?;
        } else {
            sources.push(roots.for_compiler(&path));
        }
    }
    Ok(())
}

/// Checks that the files exist, and removes later paths to the same file, which would define
/// everything twice.
fn distinct_files(roots: &Roots, paths: Vec<String>, what: &str) -> Result<Vec<String>> {
    let mut seen = SortedSet::new();
    let mut distinct = Vec::new();
    for path in paths {
        require(roots, &path, what)?;
        let absolute = fs::canonicalize(roots.locate(&path)).cannot("read", &path)?;
        if absolute.is_dir() {
            let error = Error::new(
                ErrorKind::Config,
                format!("the {what} `{path}` is a folder"),
            );
            return Err(error.help("`Build::dir` adds every .hip file below a folder"));
        }
        if seen.insert(absolute.into_os_string()) {
            distinct.push(path);
        }
    }
    Ok(distinct)
}

/// Fails if `path` does not exist, and suggests a similar name.
fn require(roots: &Roots, path: &str, what: &str) -> Result<()> {
    let absolute = Utf8PathBuf::from(roots.locate(path));
    if absolute.exists() {
        return Ok(());
    }
    let mut error = Error::new(
        ErrorKind::Config,
        format!("the {what} `{path}` does not exist"),
    );
    let neighbours = absolute.parent().map(files::names_in).unwrap_or_default();
    if let Some(near) = spelling::closest(absolute.file_name().unwrap_or_default(), neighbours) {
        error = error.help(format!(
            "did you mean `{}`?",
            Utf8Path::new(path).with_file_name(near)
        ));
    }
    Err(error.help(format!(
        "relative paths start at the package's folder, `{}`",
        roots.package()
    )))
}
