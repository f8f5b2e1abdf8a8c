//! Turns the builder's options, the manifest and the environment into one checked [`Config`].

pub mod archs;
pub mod exports;
pub mod flags;
pub mod instances;
pub mod library;
pub mod options;
pub mod out_dirs;
pub mod paths;
pub mod sources;
mod templates;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use hip_toolchain::arch::{Platform, Request};
use hip_toolchain::discovery::host_compiler;
use hip_toolchain::format::pack;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::{PushAll, files, os};
use hip_toolchain::target::Target;
use hip_toolchain::{Error, ErrorKind, Result, report};

use self::exports::Export;
use self::library::Library;
use self::options::{Options, Output};
use self::sources::Source;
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
    /// All sources, even those that are only for the other vendor.
    pub sources: Vec<Source>,
    pub imports: Vec<Export>,
    pub exported_includes: Vec<Utf8PathBuf>,
    pub exported_kernels: Option<Vec<String>>,
    pub platform: Platform,
    /// The archs, or the error for having none. Only a device library gets this far without archs,
    /// since one that holds only functions needs none.
    pub archs: Result<Request>,
    pub ptx: bool,
    pub cudart: Cudart,
    pub out_dir: Utf8PathBuf,
    pub compress: bool,
    pub cache: bool,
    pub precompiling: Precompiling,
    pub link_groups: bool,
    pub keep: bool,
    pub launcher: Option<Utf8PathBuf>,
    pub packs: Packs,
    /// Only ever set with the feature of that name.
    pub bindings: bool,
    pub rpath: bool,
    pub cargo_metadata: bool,
}

/// How CUDA's runtime is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cudart {
    Static,
    Shared,
    /// The crate links it by itself.
    None,
}

impl Cudart {
    fn parse(given: Option<&str>) -> Result<Self> {
        match given {
            None | Some("static") => Ok(Self::Static),
            Some("shared") => Ok(Self::Shared),
            Some("none") => Ok(Self::None),
            Some(other) => Err(Error::new(
                ErrorKind::Config,
                format!("`cudart` was given {other:?}"),
            )
            .help(r#"give it "static", "shared" or "none""#)),
        }
    }
}

/// Why nothing is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    DocsRs,
    /// By `HIP_BUILD_SKIP`.
    Requested,
}

impl Skip {
    pub fn from_env(env: &Env) -> Result<Option<Self>> {
        if env.get("DOCS_RS").is_some() {
            return Ok(Some(Self::DocsRs));
        }
        Ok((env.switch("HIP_BUILD_SKIP")? == Some(true)).then_some(Self::Requested))
    }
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
        let roots = roots(options, &imports, &env)?;
        let inherited = host_compiler::flags(&env, &target)?;
        let mut library = Library::resolve(options, name, roots, &inherited, &env)?;
        for export in &imports {
            (library.includes).push_all(export.includes.iter().map(Utf8PathBuf::to_string));
        }
        let sources = sources::list(options, &library.roots, &env)?;
        check_combination(options, output, &library, &sources, &env)?;
        let (platform, archs) = match archs::select(options, &env)? {
            (_, Err(error)) if output != Output::DeviceLibrary => return Err(error),
            selected => selected,
        };
        for source in &sources {
            library.add_source(source, options, &inherited, platform, &env)?;
        }
        library.instances = instances::resolve(options, &library, &sources)?;
        let mut exported_includes = Vec::new();
        for folder in &options.exported_includes {
            exported_includes.push(files::utf8(
                library.roots.package().as_std_path().join(folder),
            )?);
        }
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
            ptx: options.ptx,
            cudart: Cudart::parse(options.cudart.as_deref())?,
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
            bindings: options.bindings,
            rpath: options.rpath,
            cargo_metadata: !options.no_cargo_metadata,
            library,
            sources,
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
    let mut words = Vec::new();
    for paths in [&options.files, &options.dirs, &options.includes] {
        words.push_all(paths.iter().filter_map(|path| path.to_str()));
    }
    let mut file_options = vec![&options.all_files];
    for (path, options) in &options.file_options {
        words.push_all(path.to_str());
        file_options.push(options);
    }
    for file in file_options {
        for flags in [&file.flags, &file.host_flags, &file.device_flags] {
            words.push_all(flags.iter().map(String::as_str));
        }
    }
    for word in words {
        if let Some((package, folder)) = out_dirs::mentioned_in(word, out_dir) {
            let name = format!("{package}-OUT_DIR");
            if !others.iter().any(|it| it.0 == name || it.1 == folder) {
                others.push((name, folder.to_owned()));
            }
        }
    }
    Ok(Roots::new(env.cargo("CARGO_MANIFEST_DIR")?.into(), others))
}

/// Rejects options that make no sense together.
fn check_combination(
    options: &Options,
    output: Output,
    library: &Library,
    sources: &[Source],
    env: &Env,
) -> Result<()> {
    let exports = output == Output::DeviceLibrary || !options.exported_includes.is_empty();
    let has_code = !sources.is_empty() || !library.archives.is_empty();
    let has_ir = sources.iter().any(|source| sources::is_ir(&source.path));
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
            "`Build::dir` takes files named *.hip, or those of `Build::extensions`; `Build::file` takes any".to_owned(),
        )
    } else if options.no_rdc
        && (output == Output::DeviceLibrary || !library.archives.is_empty() || has_ir)
    {
        (
            "device libraries, device archives and LLVM IR need relocatable device code",
            "remove `rdc(false)`".to_owned(),
        )
    } else if options.exported_kernels.is_some() && output != Output::Module {
        (
            "`export_kernels` applies only to `compile_module`",
            "call that, or remove it: other outputs keep every kernel".to_owned(),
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
