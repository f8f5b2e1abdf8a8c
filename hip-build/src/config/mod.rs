//! Turns the builder's options, the manifest and the environment into one checked [`Config`].

pub mod exports;
pub mod flags;
pub mod library;
pub mod options;
pub mod out_dirs;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::{self, Platform, Request};
use hip_toolchain::discovery::host_compiler;
use hip_toolchain::format::pack;
use hip_toolchain::selection::{self, SelectionError};
use hip_toolchain::support::env::Env;
use hip_toolchain::support::{files, os};
use hip_toolchain::target::Target;
use hip_toolchain::{Error, ErrorKind, Result, report};

use self::exports::Export;
use self::flags::Flags;
use self::library::Library;
use self::options::{Options, Output};
use crate::roots::Roots;

/// Which headers are precompiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precompiling {
    Off,
    WhereItPays,
    /// Also for a lone file, and all that `precompile` names. That is for quick edits.
    Forced,
}

/// Everything that one call of a `compile` method needs to know.
pub struct Config {
    pub env: Arc<Env>,
    pub output: Output,
    pub target: Target,
    pub library: Library,
    pub imports: Vec<Export>,
    pub exported_includes: Vec<Utf8PathBuf>,
    pub exported_kernels: Option<Vec<String>>,
    pub platform: Platform,
    /// The archs, or the error for having none. Only a device library gets this far without archs,
    /// since one that holds only functions needs none.
    pub archs: Result<Request>,
    pub out_dir: Utf8PathBuf,
    pub compress: bool,
    pub cache: bool,
    pub precompiling: Precompiling,
    pub link_groups: bool,
    pub keep: bool,
    pub launcher: Option<Utf8PathBuf>,
    pub packs: Packs,
}

/// How a build uses prebuilt packs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packs {
    /// Uses a pack for the archs that it has, and compiles the rest.
    Auto,
    /// Fails unless a pack serves the whole build.
    Require,
    Never,
    /// Compiles from source, and writes a pack below this folder.
    Write(Utf8PathBuf),
}

impl Packs {
    fn from_env(env: &Env) -> Result<Self> {
        if let Some(folder) = env.get(pack::OUT_VARIABLE) {
            return Ok(Self::Write(folder.into()));
        }
        match env
            .get("HIP_BUILD_PREBUILT")
            .unwrap_or("auto")
            .trim()
            .to_ascii_lowercase()
            .as_str()
        {
            "auto" => Ok(Self::Auto),
            "require" => Ok(Self::Require),
            "never" => Ok(Self::Never),
            other => Err(Error::new(
                ErrorKind::Config,
                format!("`HIP_BUILD_PREBUILT` is set to `{other}`"),
            )
            .help("set it to `auto`, `require` or `never`")),
        }
    }
}

impl Config {
    pub fn resolve(options: &Options, name: &str, output: Output, env: Arc<Env>) -> Result<Self> {
        let target = Target::from_env(&env)?;
        let imports = exports::imports(&env)?;
        let mut imported_includes = Vec::new();
        for export in &imports {
            imported_includes.extend(export.includes.iter().map(Utf8PathBuf::to_string));
        }
        let roots = roots(options, &imports, &env)?;
        let flags = Flags::resolve(options, host_compiler::flags(&env, &target)?, &env)?;
        let library = Library::resolve(options, name, roots, &imported_includes, flags, &env)?;
        check_combination(options, output, &library, &env)?;
        let package = library.roots.package();
        let archs = match selection::request(&env, package, options.archs.as_deref()) {
            Ok(request) => Ok(request),
            Err(SelectionError::NoArchs(error)) if output == Output::DeviceLibrary => {
                Err(mention_packs(error, package))
            }
            Err(SelectionError::NoArchs(error)) => return Err(mention_packs(error, package)),
            Err(SelectionError::Invalid(error)) => return Err(error),
        };
        let platform = match &archs {
            Ok(request) => request.platform,
            Err(_) => arch::platform_from_env(&env)?.unwrap_or(Platform::Amd),
        };
        let exported_includes = (options.exported_includes.iter())
            .map(|folder| files::utf8(library.roots.package().as_std_path().join(folder)))
            .collect::<Result<_>>()?;
        let is_on = |off_variable, off_option: bool| -> Result<bool> {
            Ok(!env.switch(off_variable)?.unwrap_or(off_option))
        };
        let launcher = launcher(options, &env)?;
        // A precompiled header is a large machine-specific file, whose hash would make every
        // look-up in a launcher's cache miss.
        let precompiling =
            if !is_on("HIP_BUILD_NO_PCH", options.no_precompiled_headers)? || launcher.is_some() {
                Precompiling::Off
            } else if env.switch("HIP_BUILD_FORCE_PCH")? == Some(true) {
                Precompiling::Forced
            } else {
                Precompiling::WhereItPays
            };
        Ok(Self {
            output,
            target,
            imports,
            exported_includes,
            exported_kernels: options.exported_kernels.clone(),
            platform,
            archs,
            out_dir: env.cargo("OUT_DIR")?.into(),
            compress: options.compress,
            cache: is_on("HIP_BUILD_NO_CACHE", options.no_cache)?,
            precompiling,
            // Link groups depend on which addresses are taken, which only optimised bitcode says.
            link_groups: is_on("HIP_BUILD_NO_GROUPS", options.no_link_groups)?
                && !library.flags.device_debug,
            keep: env.switch("HIP_BUILD_KEEP")?.unwrap_or(false),
            launcher,
            packs: Packs::from_env(&env)?,
            library,
            env,
        })
    }

    /// Returns the folder of this library's cache, report and intermediate files.
    pub fn work_dir(&self) -> Utf8PathBuf {
        self.out_dir
            .join(report::WORK_FOLDER)
            .join(&self.library.name)
    }

    /// Returns the requested archs, or the error for having none.
    pub fn request(&self) -> Result<&Request> {
        self.archs.as_ref().map_err(Error::clone)
    }
}

/// Returns the path of the archive or module that a build writes.
pub fn output_path(out_dir: &Utf8Path, name: &str, output: Output) -> Utf8PathBuf {
    out_dir.join(match output {
        Output::Library | Output::DeviceLibrary => format!("lib{name}.a"),
        Output::Module => format!("{name}.hipfb"),
    })
}

/// Checks the name given to `compile`. Like `cc`, it also accepts `libNAME.a` for `NAME`.
pub fn library_name(given: &str) -> Result<&str> {
    let name = (given
        .strip_prefix("lib")
        .and_then(|rest| rest.strip_suffix(".a")))
    .unwrap_or(given);
    let is_allowed = |c: char| c.is_alphanumeric() || "_-.+".contains(c);
    if name.is_empty() || name.starts_with(['.', '-']) || !name.chars().all(is_allowed) {
        let error = Error::new(
            ErrorKind::Config,
            format!("{given:?} cannot be a library's name"),
        );
        return Err(error.help("use letters, digits, `_` and `-`, as in `compile(\"kernels\")`"));
    }
    Ok(name)
}

/// Returns the folders that move with a checkout: those of this package and of its imports, and the
/// `OUT_DIR`s of other dependencies that the script names.
fn roots(options: &Options, imports: &[Export], env: &Env) -> Result<Roots> {
    let out_dir = Utf8Path::new(env.cargo("OUT_DIR")?);
    let mut others = vec![("OUT_DIR".to_owned(), out_dir.to_owned())];
    for export in imports {
        let name = format!("{}-{}", export.package, export.version);
        others.push((format!("{name}-OUT_DIR"), export.out_dir.clone()));
        others.push((name, export.package_dir.clone()));
    }
    let paths = [&options.files, &options.dirs, &options.includes];
    let flags = [&options.flags, &options.host_flags, &options.device_flags];
    let paths = paths.into_iter().flatten().filter_map(|path| path.to_str());
    for word in paths.chain(flags.into_iter().flatten().map(String::as_str)) {
        if let Some((package, folder)) = out_dirs::mentioned_in(word, out_dir) {
            let name = format!("{package}-OUT_DIR");
            if !others.iter().any(|it| it.0 == name || it.1 == folder) {
                others.push((name, folder.to_owned()));
            }
        }
    }
    Ok(Roots::new(env.cargo("CARGO_MANIFEST_DIR")?.into(), others))
}

/// Adds advice to the error for having no archs, if the crate has packs. A published crate has lost
/// its workspace's arch list, and its users cannot edit its manifest.
fn mention_packs(error: Error, package: &Utf8Path) -> Error {
    if !package.join(pack::FOLDER).is_dir() {
        return error;
    }
    error.help(
        "for all the archs of its prebuilt kernels, set `HIP_ARCHS=all HIP_BUILD_PREBUILT=require`",
    )
}

/// Rejects options that make no sense together.
fn check_combination(
    options: &Options,
    output: Output,
    library: &Library,
    env: &Env,
) -> Result<()> {
    let exports = output == Output::DeviceLibrary || !options.exported_includes.is_empty();
    let has_code = !library.sources.is_empty() || !library.archives.is_empty();
    let (problem, remedy) = if exports && env.peek("CARGO_MANIFEST_LINKS").is_none() {
        (
            "only a package with a `links` key can export headers or device code",
            format!(
                "add `links = \"{}\"` under [package] in Cargo.toml",
                library.package
            ),
        )
    } else if !has_code && output != Output::DeviceLibrary {
        (
            "there are no source files to compile",
            "`Build::dir` takes only files named *.hip; add others with `Build::file`".to_owned(),
        )
    } else if options.no_rdc && (output != Output::Library || !library.archives.is_empty()) {
        (
            "device libraries, device archives and modules need relocatable device code",
            "remove `rdc(false)`".to_owned(),
        )
    } else if options.exported_kernels.is_some() && output != Output::Module {
        (
            "`export_kernels` applies only to modules",
            "call `compile_module`, or remove it: a library keeps every kernel".to_owned(),
        )
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Config, problem).help(remedy))
}

/// Finds the compiler launcher, if one is configured.
fn launcher(options: &Options, env: &Env) -> Result<Option<Utf8PathBuf>> {
    let from_builder = options.launcher.clone().map(files::utf8).transpose()?;
    // `RUSTC_WRAPPER` is not watched: editors set it to their own wrapper, and it cannot change the
    // result.
    let rustc_wrapper = (env.peek("RUSTC_WRAPPER").map(Utf8Path::new))
        .filter(|wrapper| wrapper.file_stem() == Some("sccache"));
    let named = env.get("HIP_BUILD_LAUNCHER").map(Utf8Path::new);
    let launcher = match named.or(from_builder.as_deref()).or(rustc_wrapper) {
        Some(launcher) if launcher != "none" => launcher,
        _ => return Ok(None),
    };
    let found = match launcher.as_str().contains('/') {
        true => Some(Utf8Path::new(env.cargo("CARGO_MANIFEST_DIR")?).join(launcher)),
        false => env.find_program(launcher.as_str()),
    };
    let found = found
        .filter(|path| os::is_executable(path))
        .ok_or_else(|| {
            Error::new(
                ErrorKind::Config,
                format!("the compiler launcher `{launcher}` was not found"),
            )
            .help("install it, or set `HIP_BUILD_LAUNCHER` to its path or to `none`")
        })?;
    Ok(Some(found))
}
