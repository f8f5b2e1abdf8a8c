//! What a build script can ask before it compiles.

use std::path::{Path, PathBuf};

use hip_toolchain::arch::{Arch, Platform};
use hip_toolchain::discovery::{Cuda, Rocm, Runtime, Version};
use hip_toolchain::support::CollectVec;
use hip_toolchain::support::env::Env;
use hip_toolchain::{Error, Result};

use super::script;
use super::settings::Build;
use crate::config::options::Options;
use crate::config::{Skip, archs};
use crate::emit::cargo;

/// # Questions
///
/// Each answer is what an output method would use with the settings so far, and Cargo runs the
/// script again when it changes. On failure, each method prints the error and ends the build script,
/// and its `try_` variant returns the error. Under `DOCS_RS` or `HIP_BUILD_SKIP=1`, what the machine
/// lacks is empty, and no error.
impl Build {
    /// Returns the GPU vendor. That needs no toolchain, so it also suits a crate with a prebuilt pack.
    pub fn get_platform(&self) -> Platform {
        (self.try_get_platform()).unwrap_or_else(|error| cargo::fail(&error))
    }

    /// As [`get_platform`](Self::get_platform), but returns the error.
    pub fn try_get_platform(&self) -> Result<Platform, Error> {
        self.ask(|options, env| Ok(archs::select(options, env)?.0))
    }

    /// Returns the archs, such as `gfx90a:xnack-` or `sm_90`, sorted and with families spelled out.
    ///
    /// ```no_run
    /// let mut build = hip_build::Build::new();
    /// if build.get_archs().iter().all(|arch| arch.starts_with("gfx9")) {
    ///     build.define("WAVE_SIZE", "64");
    /// }
    /// ```
    pub fn get_archs(&self) -> Vec<String> {
        (self.try_get_archs()).unwrap_or_else(|error| cargo::fail(&error))
    }

    /// As [`get_archs`](Self::get_archs), but returns the error.
    pub fn try_get_archs(&self) -> Result<Vec<String>, Error> {
        self.ask(|options, env| {
            if Skip::from_env(env)?.is_some() && archs::select(options, env)?.1.is_err() {
                return Ok(Vec::new());
            }
            let archs = archs::of_build(options, env)?;
            Ok(archs.iter().map(Arch::to_string).collect_vec())
        })
    }

    /// Returns the install that compiles, and whose libraries are linked.
    ///
    /// ```no_run
    /// for folder in hip_build::Build::new().get_toolchain().include_dirs() {
    ///     println!("bindgen needs -I{}", folder.display());
    /// }
    /// ```
    pub fn get_toolchain(&self) -> Toolchain {
        (self.try_get_toolchain()).unwrap_or_else(|error| cargo::fail(&error))
    }

    /// As [`get_toolchain`](Self::get_toolchain), but returns the error.
    pub fn try_get_toolchain(&self) -> Result<Toolchain, Error> {
        self.ask(|options, env| {
            let (platform, _) = archs::select(options, env)?;
            let found = match platform {
                Platform::Amd => Toolchain::of_rocm(env),
                Platform::Nvidia => Toolchain::of_cuda(env),
            };
            match found {
                Err(_) if Skip::from_env(env)?.is_some() => Ok(Toolchain::empty(platform)),
                found => found,
            }
        })
    }

    fn ask<T>(&self, question: fn(&Options, &Env) -> Result<T>) -> Result<T> {
        let step = script::Step::begin(&self.options);
        let answer = question(&self.options, &step.env)
            .map_err(|error| archs::blame_missing_toolchain(error, &self.options, &step.env));
        step.finish();
        answer
    }
}

/// A ROCm install or a CUDA toolkit, from [`Build::get_toolchain`].
#[derive(Clone, Debug)]
pub struct Toolchain {
    platform: Platform,
    root: PathBuf,
    include_dirs: Vec<PathBuf>,
    library_dir: PathBuf,
    compiler: PathBuf,
    hip_version: Option<Version>,
}

impl Toolchain {
    /// The GPU vendor.
    pub fn platform(&self) -> Platform {
        self.platform
    }

    /// The install's folder, such as `/opt/rocm`, `/usr` or `/usr/local/cuda`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folders of the install's headers. For NVIDIA, those of HIP follow CUDA's if there are any.
    pub fn include_dirs(&self) -> Vec<&Path> {
        self.include_dirs.iter().map(PathBuf::as_path).collect_vec()
    }

    /// The folder of the runtime and of libraries such as hipBLAS or cuBLAS.
    pub fn library_dir(&self) -> &Path {
        &self.library_dir
    }

    /// Clang or nvcc itself, never a script such as `hipcc`.
    pub fn compiler(&self) -> &Path {
        &self.compiler
    }

    /// The major and minor version of HIP's headers. A CUDA toolkit alone has none.
    pub fn hip_version(&self) -> Option<(u32, u32)> {
        (self.hip_version).map(|Version(major, minor)| (major, minor))
    }

    fn of_rocm(env: &Env) -> Result<Self> {
        let rocm = Rocm::find(env)?;
        let root = rocm.root.path;
        // Modules are built without a runtime.
        let library_dir = Runtime::find(env).map_or(root.join("lib"), |it| it.folder().to_owned());
        Ok(Self {
            platform: Platform::Amd,
            include_dirs: vec![root.join("include").into()],
            library_dir: library_dir.into(),
            compiler: rocm.compiler.path.into(),
            hip_version: Some(rocm.hip_version),
            root: root.into(),
        })
    }

    fn of_cuda(env: &Env) -> Result<Self> {
        let cuda = Cuda::find(env)?;
        let include_dirs = cuda.include_folders().into_iter().chain(cuda.hip_include());
        Ok(Self {
            platform: Platform::Nvidia,
            root: cuda.root().into(),
            include_dirs: include_dirs.map(PathBuf::from).collect_vec(),
            library_dir: cuda.libraries.into(),
            compiler: cuda.compiler.path.into(),
            hip_version: cuda.hip.ok().map(|(_, version)| version),
        })
    }

    fn empty(platform: Platform) -> Self {
        Self {
            platform,
            root: PathBuf::new(),
            include_dirs: Vec::new(),
            library_dir: PathBuf::new(),
            compiler: PathBuf::new(),
            hip_version: None,
        }
    }
}
