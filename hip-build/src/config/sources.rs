//! Finds a library's source files, and says what kind each is.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::{SortedSet, files, sort};
use hip_toolchain::{Error, ErrorKind, IoContext, Result, spelling};

use super::options::{FileOptions, Options};
use crate::roots::Roots;

/// A file that the build script named, or that is in a folder which it named.
pub struct Source {
    /// As on the compiler's command line.
    pub path: String,
    /// What `compile_modules` calls it: the path below its `dir` or else the file's name, without
    /// the extension.
    pub name: String,
    /// What `file_with` says of it.
    pub options: Option<FileOptions>,
    real_path: OsString,
}

/// Returns the sources in order, each file once: a second path to one would define everything twice.
pub fn list(options: &Options, roots: &Roots, env: &Env) -> Result<Vec<Source>> {
    let mut finder = Finder {
        roots,
        extensions: options.extensions.clone().unwrap_or(vec!["hip".to_owned()]),
        excluded: Vec::new(),
        sources: Vec::new(),
    };
    for path in for_compiler(roots, &options.excluded)? {
        require(roots, &path, "excluded path")?;
        finder.excluded.push(roots.real_path(&path));
    }
    for path in for_compiler(roots, &options.files)? {
        finder.add(&path, file_name(&path))?;
    }
    for folder in for_compiler(roots, &options.dirs)? {
        env.watch(roots.locate(&folder));
        if !finder.is_excluded(&folder) {
            finder.search(folder.as_str().into(), "".into(), &mut SortedSet::new())?;
        }
    }
    // These come last, so that giving a file options changes neither its name nor its position.
    for (path, added) in &options.file_options {
        let path = path_for_compiler(roots, path)?;
        let source = finder.add(&path, file_name(&path))?;
        source.options.get_or_insert_default().add(added);
    }
    Ok(finder.sources)
}

/// Whether a source is LLVM IR for the device, as text or as bitcode.
pub fn is_ir(path: &str) -> bool {
    path.ends_with(".ll") || path.ends_with(".bc")
}

struct Finder<'a> {
    roots: &'a Roots,
    extensions: Vec<String>,
    /// Real paths.
    excluded: Vec<String>,
    sources: Vec<Source>,
}

impl Finder<'_> {
    fn is_excluded(&self, path: &str) -> bool {
        let is_above = |it: &String| Utf8Path::new(&self.roots.real_path(path)).starts_with(it);
        self.excluded.iter().any(is_above)
    }

    fn add(&mut self, path: &str, name: &Utf8Path) -> Result<&mut Source> {
        let real_path = real_file(self.roots, path, "source file")?;
        refuse_other_formats(path)?;
        let known = (self.sources.iter()).position(|it| it.real_path == real_path);
        let index = known.unwrap_or(self.sources.len());
        if known.is_none() {
            self.sources.push(Source {
                path: path.to_owned(),
                name: name.with_extension("").into_string(),
                options: None,
                real_path,
            });
        }
        Ok(&mut self.sources[index])
    }

    /// Adds the files below a folder, except hidden entries and target folders. `inside` is the
    /// folder's path below the one that the script named.
    fn search(
        &mut self,
        folder: &Utf8Path,
        inside: &Utf8Path,
        visited: &mut SortedSet<OsString>,
    ) -> Result<()> {
        require(self.roots, folder.as_str(), "source folder")?;
        let absolute = Utf8PathBuf::from(self.roots.locate(folder.as_str()));
        let is_build_output = !visited.is_empty() && files::is_build_output(&absolute);
        let real = absolute.canonicalize().cannot("read", &absolute)?;
        // `visited` stops cycles of symbolic links.
        if is_build_output || !visited.insert(real.into()) {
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
            let has_extension = |extension: &String| {
                bytes.ends_with(format!(".{}", extension.trim_start_matches('.')).as_bytes())
            };
            if bytes.starts_with(b".") || !(is_folder || self.extensions.iter().any(has_extension))
            {
                continue;
            }
            let path = one_line(files::utf8(folder.as_std_path().join(name))?)?;
            if self.is_excluded(path.as_str()) {
                continue;
            }
            let inside = inside.join(file_name(path.as_str()));
            if is_folder {
                self.search(&path, &inside, visited)?;
            } else {
                self.add(&self.roots.for_compiler(&path), &inside)?;
            }
        }
        Ok(())
    }
}

fn file_name(path: &str) -> &Utf8Path {
    Utf8Path::new(path).file_name().unwrap_or(path).into()
}

/// Any other file is compiled as HIP, which for these would give pages of syntax errors.
fn refuse_other_formats(path: &str) -> Result<()> {
    let (what, remedy) = match Utf8Path::new(path).extension() {
        Some("s" | "S" | "asm" | "ptx") => (
            "assembly, and device code is linked before it becomes that",
            "put it into an `asm` statement, or write the function as LLVM IR in a `.ll` file; \
             a whole kernel can be assembled outside hip-build and loaded as a module",
        ),
        Some("o" | "a") => (
            "compiled already",
            "give it to `Build::device_archive` if it has relocatable device code",
        ),
        Some("co" | "hsaco" | "hipfb" | "cubin" | "fatbin") => (
            "device code that is linked already",
            "load it with `hipModuleLoadData`",
        ),
        _ => return Ok(()),
    };
    let message = format!("`{path}` cannot be a source file: it is {what}");
    Err(Error::new(ErrorKind::Unsupported, message).help(remedy))
}

/// Spells the script's paths as on the compiler's command line.
pub fn for_compiler(roots: &Roots, paths: &[PathBuf]) -> Result<Vec<String>> {
    let mut spelled = Vec::new();
    for path in paths {
        spelled.push(path_for_compiler(roots, path)?);
    }
    Ok(spelled)
}

fn path_for_compiler(roots: &Roots, path: &Path) -> Result<String> {
    Ok(roots.for_compiler(&one_line(files::utf8(path.to_owned())?)?))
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

/// Returns the real path of a file that must exist.
pub fn real_file(roots: &Roots, path: &str, what: &str) -> Result<OsString> {
    require(roots, path, what)?;
    let real = fs::canonicalize(roots.locate(path)).cannot("read", path)?;
    if real.is_dir() {
        let message = format!("the {what} `{path}` is a folder");
        return Err(Error::new(ErrorKind::Config, message)
            .help("`Build::dir` adds every .hip file below a folder"));
    }
    Ok(real.into_os_string())
}

/// Fails if `path` does not exist, and suggests a similar name.
pub fn require(roots: &Roots, path: &str, what: &str) -> Result<()> {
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
