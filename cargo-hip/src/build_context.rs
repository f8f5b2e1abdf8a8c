//! What a build started from here would see: its packages, its environment and its arch lists.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use camino::Utf8Path;
use hip_toolchain::arch::{self, Arch, List, Origin, Platform, Request};
use hip_toolchain::discovery::{Runtime, Toolchain, is_system_folder};
use hip_toolchain::manifest::Tables;
use hip_toolchain::selection::SelectionError;
use hip_toolchain::support::env::Env;
use hip_toolchain::support::process::{LIBRARY_PATH, RUNTIME_FOLDER_VARIABLE};
use hip_toolchain::{Result, selection};

use crate::cargo::config::Config;
use crate::cargo::{Package, Selection};
use crate::last_run::LastRun;
use crate::output::Output;

#[derive(Debug)]
pub struct BuildContext {
    /// The environment of a build script, with Cargo's `[env]` table applied.
    pub env: Env,
    pub config: Config,
    selection: Selection,
}

impl BuildContext {
    pub fn load(selection: &Selection) -> Result<Self> {
        let config = Config::load()?;
        let env = config.build_script_env(selection);
        let selection = selection.clone();
        Ok(Self {
            env,
            config,
            selection,
        })
    }

    /// Returns the archs that the package's build would ask for, or those of `--arch` if it has
    /// values.
    pub fn request(
        &self,
        package: &Package,
        arch: &[String],
        out: &Output,
    ) -> Result<Request, SelectionError> {
        let last = LastRun::of(package, &self.selection, arch.is_empty().then_some(out))?;
        if !arch.is_empty() {
            let list = List::joined(Origin::ArchOption, arch);
            let tables = Tables::read(&self.env, &package.dir)?;
            let platform = last.chosen.named_platform(&self.env)?;
            return selection::resolve(&self.env, &package.dir, &list, &tables, platform);
        }
        let mut request = last.request(&self.env, &package.dir)?;
        let (written, pinned) = (&request.written, self.with_pin_file(&request.written));
        request.origin = (request.origin).replacen(&written.to_string(), &pinned, 1);
        Ok(request)
    }

    /// Returns where the applicable arch list is written, ignoring `Build::archs`. This detects no
    /// GPUs.
    pub fn origin(&self, folder: &Utf8Path) -> Result<Origin> {
        let tables = Tables::read(&self.env, folder)?;
        let platform = arch::platform_from_env(&self.env)?;
        let list = selection::list_in_force(&self.env, platform, &tables, None);
        Ok(list.origin().clone())
    }

    /// Returns the platform that a build would use, even if the arch list is missing or wrong.
    pub fn platform(&self, folder: &Utf8Path) -> Result<Platform> {
        let implied = || Some(LastRun::default().request(&self.env, folder).ok()?.platform);
        Ok(arch::platform_from_env(&self.env)?
            .or_else(implied)
            .unwrap_or(Platform::Amd))
    }

    /// Finds the toolchain that a build would use.
    pub fn toolchain(&self, platform: Platform) -> Result<Toolchain> {
        self.config.export_host_compiler_variables();
        Toolchain::find(&self.env, platform)
    }

    /// Returns the archs that a build would compile for `request`. What would fail the build is
    /// only a warning here.
    pub fn narrow(&self, request: &Request, out: &Output) -> Vec<Arch> {
        let has_members = request.wanted.iter().any(|wanted| !wanted.required);
        let toolchain = match self.toolchain(request.platform) {
            Ok(toolchain) => toolchain,
            Err(error) => {
                if has_members {
                    out.warn(format_args!(
                        "families are shown whole: {}",
                        error.message()
                    ));
                }
                return request.archs();
            }
        };
        toolchain.narrow(request).unwrap_or_else(|error| {
            out.warn(error);
            let mut archs = toolchain.supported(&request.archs()).unwrap_or_default();
            let supports_none = archs.is_empty();
            let kept = request
                .wanted
                .iter()
                .filter(|wanted| wanted.required || supports_none);
            archs.extend(kept.map(|wanted| wanted.arch.clone()));
            archs.sort();
            archs.dedup();
            archs
        })
    }

    /// Loads the context, and lets the programs that `command` starts find the HIP runtime.
    pub fn load_for_running(selection: &Selection, command: &mut Command) -> Result<Self> {
        let context = Self::load(selection)?;
        command.envs(context.runtime_variables().into_iter().flatten());
        Ok(context)
    }

    /// Returns the environment variables with which programs find the HIP runtime, or `None` if
    /// they find it anyway.
    fn runtime_variables(&self) -> Option<[(&'static str, OsString); 2]> {
        let runtime = Runtime::find(&self.env).ok()?;
        let is_listed = library_path().iter().any(|it| it == runtime.folder());
        library_path_variables(runtime.folder()).filter(|_| !is_listed)
    }

    /// Returns the Cargo configuration file whose `[env]` table sets the variable of `origin`, if
    /// one does.
    pub fn pin_file(&self, origin: &Origin) -> Option<&Utf8Path> {
        match origin {
            Origin::Variable(name) => self.config.source_of(name),
            _ => None,
        }
    }

    /// Describes `origin`, including its [`Self::pin_file`].
    pub fn with_pin_file(&self, origin: &Origin) -> String {
        match self.pin_file(origin) {
            Some(file) => format!("{origin} in {file}"),
            None => origin.to_string(),
        }
    }
}

/// Returns the environment variables with which programs find the libraries in `folder`, or `None`
/// if the loader looks there by default.
pub fn library_path_variables(folder: &Utf8Path) -> Option<[(&'static str, OsString); 2]> {
    let mut folders = library_path();
    // rustup adds its toolchain's libraries for the subcommands that it starts, Cargo's included.
    folders.retain(|listed| !listed.join("rustlib").is_dir());
    if !folders.iter().any(|listed| listed == folder) {
        folders.push(folder.into());
    }
    let path = std::env::join_paths(folders).ok()?;
    let variables = [
        (LIBRARY_PATH, path),
        (RUNTIME_FOLDER_VARIABLE, folder.into()),
    ];
    (!is_system_folder(folder)).then_some(variables)
}

fn library_path() -> Vec<PathBuf> {
    let given = std::env::var_os(LIBRARY_PATH).filter(|path| !path.is_empty());
    given.iter().flat_map(std::env::split_paths).collect()
}
