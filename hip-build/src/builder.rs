//! The public builder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hip_toolchain::Error;
use hip_toolchain::support::env::Env;

use crate::config::options::{Options, Output};
use crate::emit::cargo::{self, Directives};
use crate::pipeline;

/// Describes a set of HIP files, and compiles them.
///
/// Relative paths start at the package's folder. The setters only store their arguments. All
/// checking happens in [`compile`](Self::compile) and the other output methods, which can be called
/// several times.
///
/// ```no_run
/// hip_build::Build::new()
///     .dir("kernels")
///     .include("include")
///     .define("TILE", "16")
///     .compile("kernels");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Build {
    options: Options,
}

/// # Sources
impl Build {
    /// Makes a build with no sources and the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file. It is compiled as HIP whatever its extension.
    pub fn file<P: AsRef<Path>>(&mut self, path: P) -> &mut Self {
        self.files([path])
    }

    /// Adds several files.
    ///
    /// ```no_run
    /// hip_build::Build::new().files(["gemm.hip", "legacy.cu"]).compile("kernels");
    /// ```
    pub fn files<P>(&mut self, paths: P) -> &mut Self
    where
        P: IntoIterator,
        P::Item: AsRef<Path>,
    {
        self.options.files.extend(paths.into_iter().map(owned));
        self
    }

    /// Adds every `*.hip` file below a folder, except hidden ones. Cargo notices new files.
    ///
    /// For that it watches the whole folder, so keep Rust sources and `target` out of it.
    pub fn dir<P: AsRef<Path>>(&mut self, folder: P) -> &mut Self {
        self.options.dirs.push(owned(folder));
        self
    }

    /// Adds an archive or object that was built with `hipcc -fgpu-rdc`.
    ///
    /// Its device functions can be called, and its kernels and host code become part of the library.
    ///
    /// ```no_run
    /// hip_build::Build::new().dir("kernels").device_archive("vendor/libfft.a").compile("kernels");
    /// ```
    pub fn device_archive<P: AsRef<Path>>(&mut self, path: P) -> &mut Self {
        self.options.device_archives.push(owned(path));
        self
    }
}

/// # Flags
impl Build {
    /// Adds a folder to the header search path.
    pub fn include<P: AsRef<Path>>(&mut self, folder: P) -> &mut Self {
        self.includes([folder])
    }

    /// Adds several folders to the header search path.
    pub fn includes<P>(&mut self, folders: P) -> &mut Self
    where
        P: IntoIterator,
        P::Item: AsRef<Path>,
    {
        self.options.includes.extend(folders.into_iter().map(owned));
        self
    }

    /// Defines a macro. The value needs no quoting for a shell.
    ///
    /// ```no_run
    /// hip_build::Build::new().define("CHECKED", None).define("NAME", "\"a b\"");
    /// ```
    pub fn define<'a, V: Into<Option<&'a str>>>(&mut self, name: &str, value: V) -> &mut Self {
        let definition = value
            .into()
            .map_or_else(|| name.to_owned(), |value| format!("{name}={value}"));
        self.options.defines.push(definition);
        self
    }

    /// Sets the C++ standard. The default is `c++17`.
    pub fn std(&mut self, standard: &str) -> &mut Self {
        self.options.std = Some(standard.to_owned());
        self
    }

    /// Adds one compiler argument, for host and device code.
    ///
    /// Hardening flags reach only the host, and `-flto` is dropped.
    pub fn flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.flags.push(text(flag));
        self
    }

    /// Adds one compiler argument for host code only.
    pub fn host_flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.host_flags.push(text(flag));
        self
    }

    /// Adds one compiler argument for device code only.
    ///
    /// ```no_run
    /// hip_build::Build::new().device_flag("-munsafe-fp-atomics");
    /// ```
    pub fn device_flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.device_flags.push(text(flag));
        self
    }

    /// Adds one argument for the device linker: lld, or `nvcc -dlink`.
    pub fn link_flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.link_flags.push(text(flag));
        self
    }

    /// Sets the optimisation level of host code, which by default is the profile's.
    ///
    /// Device code is `-O3` in every profile; [`device_flag`](Self::device_flag) can change that.
    pub fn opt_level(&mut self, level: u32) -> &mut Self {
        self.options.opt_level = Some(level);
        self
    }

    /// Sets whether host code has debug information, which by default the profile decides.
    pub fn debug(&mut self, enabled: bool) -> &mut Self {
        self.options.debug = Some(enabled);
        self
    }

    /// Compiles device code with `-O0 -g`, for a GPU debugger. `HIP_BUILD_DEVICE_DEBUG` overrides it.
    pub fn device_debug(&mut self, enabled: bool) -> &mut Self {
        self.options.device_debug = enabled;
        self
    }

    /// Lets device code trade floating-point accuracy for speed. Off by default.
    pub fn fast_math(&mut self, enabled: bool) -> &mut Self {
        self.options.fast_math = enabled;
        self
    }

    /// Turns on `-Wall -Wextra`, or turns off all warnings. By default the compiler's own apply.
    pub fn warnings(&mut self, enabled: bool) -> &mut Self {
        self.options.warnings = Some(enabled);
        self
    }
}

/// # Device code
impl Build {
    /// Adds GPU architectures to build for, in place of the manifest's list.
    ///
    /// `HIP_ARCHS`, `GPU_TARGETS` and `AMDGPU_TARGETS` override it, so that whoever builds the
    /// crate can choose.
    ///
    /// ```no_run
    /// hip_build::Build::new().archs(["gfx90a:xnack-", "mi300x", "rdna3"]);
    /// ```
    pub fn archs<A>(&mut self, archs: A) -> &mut Self
    where
        A: IntoIterator,
        A::Item: AsRef<str>,
    {
        let list = self.options.archs.get_or_insert_default();
        list.extend(archs.into_iter().map(|arch| arch.as_ref().to_owned()));
        self
    }

    /// Sets whether device code is relocatable, so that files can call into each other. On by default.
    pub fn rdc(&mut self, enabled: bool) -> &mut Self {
        self.options.no_rdc = !enabled;
        self
    }

    /// Compresses the device code. The build fails if the installed runtime could not read it.
    pub fn compress(&mut self, enabled: bool) -> &mut Self {
        self.options.compress = enabled;
        self
    }

    /// Adds a folder to the header search path of this build and of every crate that depends on
    /// this one. The package needs a `links` key.
    pub fn export_include<P: AsRef<Path>>(&mut self, folder: P) -> &mut Self {
        self.options.exported_includes.push(owned(folder));
        self
    }

    /// Limits a module to these kernels.
    ///
    /// A name is a symbol, or a name in the source, which covers all overloads and instantiations.
    ///
    /// ```no_run
    /// hip_build::Build::new().dir("kernels").export_kernels(["blas::axpy"]).compile_module("axpy");
    /// ```
    pub fn export_kernels<K>(&mut self, kernels: K) -> &mut Self
    where
        K: IntoIterator,
        K::Item: AsRef<str>,
    {
        let list = self.options.exported_kernels.get_or_insert_default();
        list.extend(kernels.into_iter().map(|kernel| kernel.as_ref().to_owned()));
        self
    }
}

/// # Speed
///
/// None of these changes what a program does.
impl Build {
    /// Names the header that is best precompiled, as `#include` spells it or by its path.
    ///
    /// hip-build finds what the files have in common by itself, so this is seldom needed. The header
    /// is precompiled if that is safe and saves as much time as any other would, for the files that
    /// include it before anything but other headers. With `HIP_BUILD_FORCE_PCH=1`, it need only be safe.
    ///
    /// ```no_run
    /// hip_build::Build::new().dir("kernels").precompile("rocprim/rocprim.hpp").compile("kernels");
    /// ```
    pub fn precompile<P: AsRef<Path>>(&mut self, header: P) -> &mut Self {
        self.options.precompile.push(owned(header));
        self
    }

    /// Sets whether headers are precompiled. On by default; `HIP_BUILD_NO_PCH` overrides it.
    ///
    /// A library of one file precompiles nothing, which makes its first build faster and its edits
    /// slower. `HIP_BUILD_FORCE_PCH=1` or `precompile("hip/hip_runtime.h")` reverses that.
    pub fn precompiled_headers(&mut self, enabled: bool) -> &mut Self {
        self.options.no_precompiled_headers = !enabled;
        self
    }

    /// Sets whether earlier results are reused. On by default; `HIP_BUILD_NO_CACHE` overrides it.
    pub fn cache(&mut self, enabled: bool) -> &mut Self {
        self.options.no_cache = !enabled;
        self
    }

    /// Sets whether files that share no device state are linked apart, so that an edit relinks
    /// little. On by default; `HIP_BUILD_NO_GROUPS` overrides it.
    pub fn link_groups(&mut self, enabled: bool) -> &mut Self {
        self.options.no_link_groups = !enabled;
        self
    }

    /// Runs compilers through a program such as `sccache`. `HIP_BUILD_LAUNCHER` overrides it.
    pub fn launcher<P: AsRef<Path>>(&mut self, program: P) -> &mut Self {
        self.options.launcher = Some(owned(program));
        self
    }
}

/// # Outputs
///
/// On failure, each method prints the error and ends the build script, and its `try_` variant
/// returns the error. Under `DOCS_RS` they build nothing and succeed.
impl Build {
    /// Builds `libNAME.a` in `OUT_DIR`, and has Cargo link it, whole, with the HIP and C++ runtimes.
    pub fn compile(&self, name: &str) {
        self.run_or_exit(name, Output::Library);
    }

    /// As [`compile`](Self::compile), but returns the error.
    ///
    /// ```no_run
    /// println!("cargo::rustc-check-cfg=cfg(gpu)");
    /// match hip_build::Build::new().dir("kernels").try_compile("kernels") {
    ///     Ok(()) => println!("cargo::rustc-cfg=gpu"),
    ///     Err(error) => println!("cargo::warning=no GPU support: {:?}", error.kind()),
    /// }
    /// ```
    pub fn try_compile(&self, name: &str) -> Result<(), Error> {
        self.try_run(name, Output::Library).map(drop)
    }

    /// As [`compile`](Self::compile), and lets the kernels of dependent crates call its device
    /// functions. The package needs a `links` key.
    ///
    /// ```no_run
    /// hip_build::Build::new().dir("device").export_include("include").compile_device_library("mathlib");
    /// ```
    pub fn compile_device_library(&self, name: &str) {
        self.run_or_exit(name, Output::DeviceLibrary);
    }

    /// As [`compile_device_library`](Self::compile_device_library), but returns the error.
    pub fn try_compile_device_library(&self, name: &str) -> Result<(), Error> {
        self.try_run(name, Output::DeviceLibrary).map(drop)
    }

    /// Builds only the device code, as `NAME.hipfb` in `OUT_DIR`, and returns that file's path.
    ///
    /// It is meant for `include_bytes!` and `hipModuleLoadData`. Nothing is linked, so the program
    /// starts on machines without ROCm.
    pub fn compile_module(&self, name: &str) -> PathBuf {
        self.run_or_exit(name, Output::Module)
    }

    /// As [`compile_module`](Self::compile_module), but returns the error.
    pub fn try_compile_module(&self, name: &str) -> Result<PathBuf, Error> {
        self.try_run(name, Output::Module)
    }

    fn try_run(&self, name: &str, output: Output) -> Result<PathBuf, Error> {
        let env = Arc::new(Env::from_process());
        let mut directives = Directives::default();
        let result = pipeline::run(&self.options, name, output, &env, &mut directives);
        // A script that carries on after a failure should run again once the cause is gone.
        pipeline::watch(name, &env, &mut directives);
        directives.print();
        result.map(PathBuf::from)
    }

    fn run_or_exit(&self, name: &str, output: Output) -> PathBuf {
        let env = Arc::new(Env::from_process());
        let mut directives = Directives::default();
        // Cargo shows all that a failed script has printed, so a failure prints only its error.
        let result = pipeline::run(&self.options, name, output, &env, &mut directives);
        let path = result.unwrap_or_else(|error| cargo::fail(&error));
        pipeline::watch(name, &env, &mut directives);
        directives.print();
        path.into()
    }
}

/// Builds a library outside a build script, and prints nothing.
///
/// `env` must have `OUT_DIR`, `CARGO_MANIFEST_DIR`, `CARGO_PKG_NAME` and `CARGO_PKG_VERSION`.
#[cfg(feature = "cargo-hip")]
pub fn compile_in(build: &Build, name: &str, env: &Env) -> Result<PathBuf, Error> {
    let env = Arc::new(Env::from_pairs(env.iter()));
    pipeline::run(
        &build.options,
        name,
        Output::Library,
        &env,
        &mut Directives::default(),
    )
    .map(PathBuf::from)
}

fn owned(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().to_owned()
}

fn text(flag: impl AsRef<OsStr>) -> String {
    flag.as_ref().to_string_lossy().into_owned()
}
