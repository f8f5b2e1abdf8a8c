//! The methods that build.

use std::path::PathBuf;

use hip_toolchain::Error;

use super::script;
use super::settings::Build;
use crate::config::options::Output;
use crate::emit::cargo;
use crate::pipeline;

/// # Outputs
///
/// On failure, each method prints the error and ends the build script, and its `try_` variant
/// returns the error. Under `DOCS_RS` they build nothing and succeed. So they do with
/// `HIP_BUILD_SKIP=1`, after which the crate can be checked but not built.
///
/// Each also writes an index, `NAME.hip.rs` in `OUT_DIR`, that tells Rust code what was built for
/// which archs.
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
    ///     Err(error) if error.kind() == hip_build::ErrorKind::Toolchain => {}
    ///     Err(error) => panic!("{error}"),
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
    /// It is meant for `hipModuleLoadData`, and the index has its bytes aligned for that. Nothing is
    /// linked, so the program starts on machines without ROCm.
    pub fn compile_module(&self, name: &str) -> PathBuf {
        self.run_or_exit(name, Output::Module)
    }

    /// As [`compile_module`](Self::compile_module), but returns the error.
    pub fn try_compile_module(&self, name: &str) -> Result<PathBuf, Error> {
        self.try_run(name, Output::Module)
    }

    /// Builds a module for each source, in the folder `NAME` of `OUT_DIR`, and returns the path of
    /// the index.
    ///
    /// ```no_run
    /// hip_build::Build::new().dir("kernels").compile_modules("kernels");
    /// ```
    ///
    /// The index has a `static` for each, so `kernels/soft_max.hip` becomes `SOFT_MAX`:
    ///
    /// ```text
    /// mod kernels {
    ///     include!(concat!(env!("OUT_DIR"), "/kernels.hip.rs"));
    /// }
    /// hipModuleLoadData(&mut module, kernels::SOFT_MAX.bytes.as_ptr().cast());
    /// ```
    pub fn compile_modules(&self, name: &str) -> PathBuf {
        self.run_or_exit(name, Output::Modules)
    }

    /// As [`compile_modules`](Self::compile_modules), but returns the error.
    pub fn try_compile_modules(&self, name: &str) -> Result<PathBuf, Error> {
        self.try_run(name, Output::Modules)
    }

    fn try_run(&self, name: &str, output: Output) -> Result<PathBuf, Error> {
        let mut step = script::Step::begin(&self.options);
        let result = pipeline::run(&self.options, name, output, &step.env, &mut step.script);
        step.finish();
        result.map(PathBuf::from)
    }

    fn run_or_exit(&self, name: &str, output: Output) -> PathBuf {
        (self.try_run(name, output)).unwrap_or_else(|error| cargo::fail(&error))
    }
}

/// Builds a library outside a build script, and prints nothing.
///
/// `env` must have `OUT_DIR`, `CARGO_MANIFEST_DIR`, `CARGO_PKG_NAME` and `CARGO_PKG_VERSION`.
#[cfg(feature = "cargo-hip")]
pub fn compile_in(
    build: &Build,
    name: &str,
    env: &hip_toolchain::support::env::Env,
) -> Result<PathBuf, Error> {
    let env = hip_toolchain::support::env::Env::from_pairs(env.iter()).into();
    let script = &mut crate::emit::script::Script::new();
    pipeline::run(&build.options, name, Output::Library, &env, script).map(PathBuf::from)
}
