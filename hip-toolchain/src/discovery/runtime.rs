//! Finds the HIP runtime library, which a machine may have without any compiler.

use camino::{Utf8Path, Utf8PathBuf};

use super::install::{self, numbered};
use super::version::Version;
use crate::error::{Error, IoContext, Result};
use crate::format::dynamic;
use crate::support::env::Env;
use crate::support::{files, os};
use crate::target::Target;

const FILE_NAME: &str = "libamdhip64.so";

/// The HIP runtime library, `libamdhip64`.
#[derive(Clone, Debug)]
pub struct Runtime {
    /// The file to link with. Without the development package, its name has a version.
    pub path: Utf8PathBuf,
    /// The version in the file's name or SONAME, which can differ from that of the headers.
    pub version: Option<Version>,
}

impl Runtime {
    /// Finds the runtime for Cargo's target in the install that has the headers, or if there are no
    /// headers in any install.
    pub fn find(env: &Env) -> Result<Self> {
        let target = Target::from_env(env)?;
        let with_headers = install::with_headers(env).ok().map(|(root, _)| root);
        let found = match &with_headers {
            Some(root) => Self::inside(&root.path, &target),
            None => install::search(env, &|root| Self::inside(&root.path, &target)),
        };
        let runtime = found.ok_or_else(|| {
            let place = with_headers.map_or(String::new(), |root| format!(" in `{}`", root.path));
            Error::toolchain(format!("the HIP runtime, {FILE_NAME} for {}, was not found{place}", target.triple))
                .help("install it (`libamdhip64-dev` on Debian and Ubuntu, `hip-runtime-amd` from AMD), or set `ROCM_PATH` to an install that has it")
        })?;
        env.watch(&runtime.path);
        Ok(runtime)
    }

    /// Returns the folder that holds it, and the install's other libraries.
    pub fn folder(&self) -> &Utf8Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Returns a folder in which the linker finds the runtime as `-lamdhip64`: the runtime's own,
    /// or if only a versioned file exists, a new one in `work` with a symbolic link.
    ///
    /// `+verbatim` would need no folder, but rustc refuses a library with a modifier that a build
    /// script names twice, as one that compiles two libraries does.
    pub fn folder_to_link_from(&self, work: &Utf8Path) -> Result<Utf8PathBuf> {
        if self.path.ends_with(FILE_NAME) {
            return Ok(self.folder().to_owned());
        }
        let folder = work.join("runtime");
        let link = folder.join(FILE_NAME);
        files::create_dir(&folder)?;
        let _ = std::fs::remove_file(&link);
        os::symlink(&self.path, &link).cannot("create", link)?;
        Ok(folder)
    }

    fn inside(root: &Utf8Path, target: &Target) -> Option<Self> {
        let folders =
            [&format!("lib/{}", target.gnu_name), "lib", "lib64"].map(|folder| root.join(folder));
        let mut paths = folders
            .clone()
            .map(|folder| folder.join(FILE_NAME))
            .to_vec();
        for folder in &folders {
            paths.append(&mut numbered(folder, &format!("{FILE_NAME}.")));
        }
        paths.into_iter().find_map(|path| {
            let dynamic =
                dynamic::read(&path).filter(|dynamic| dynamic.machine == target.elf_machine)?;
            let real = path.canonicalize_utf8().ok()?;
            let version = [real.file_name(), dynamic.soname.as_deref()]
                .into_iter()
                .flatten()
                .find_map(version_in);
            Some(Self { path, version })
        })
    }
}

/// Returns whether the dynamic loader looks in `folder` by default.
pub fn is_system_folder(folder: &Utf8Path) -> bool {
    let is_multiarch = folder.as_str().ends_with("-linux-gnu");
    let folder = folder.parent().filter(|_| is_multiarch).unwrap_or(folder);
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].contains(&folder.as_str())
}

fn version_in(file_name: &str) -> Option<Version> {
    let mut numbers = file_name
        .split_once(".so.")?
        .1
        .split('.')
        .map(|number| number.parse().ok());
    Some(Version(
        numbers.next()??,
        numbers.next().flatten().unwrap_or(0),
    ))
}
