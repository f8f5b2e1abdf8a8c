//! `Build`, and the methods that only store a setting.

use std::ffi::OsStr;
use std::path::Path;

use hip_toolchain::arch::Platform;

use super::arguments::{extend, owned, text};
use super::file::SourceFile;
use crate::config::options::Options;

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
    pub(super) options: Options,
}

/// # Sources
impl Build {
    /// Makes a build with no sources and the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file. It is compiled as HIP whatever its extension, except that `.ll` and `.bc` files
    /// are LLVM IR for AMD's GPUs.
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

    /// Adds a file with settings of its own, or gives them to a file of [`dir`](Self::dir). It still
    /// shares device functions and variables with the other files.
    ///
    /// ```no_run
    /// hip_build::Build::new()
    ///     .dir("kernels")
    ///     .file_with("kernels/matrix.hip", |file| {
    ///         file.only_archs(["rdna3"]).fast_math(true);
    ///     })
    ///     .compile("kernels");
    /// ```
    pub fn file_with<P: AsRef<Path>>(
        &mut self,
        path: P,
        configure: impl FnOnce(&mut SourceFile),
    ) -> &mut Self {
        let mut file = SourceFile::new();
        configure(&mut file);
        self.options.file_options.push((owned(path), file.options));
        self
    }

    /// Adds every `*.hip` file below a folder, except hidden ones. Cargo notices new files.
    ///
    /// For that it watches the whole folder, so keep Rust sources and `target` out of it.
    pub fn dir<P: AsRef<Path>>(&mut self, folder: P) -> &mut Self {
        self.options.dirs.push(owned(folder));
        self
    }

    /// Names the extensions of the files that [`dir`](Self::dir) takes, in place of `hip`.
    ///
    /// ```no_run
    /// hip_build::Build::new().dir("kernels").extensions(["hip", "cu"]).compile("kernels");
    /// ```
    pub fn extensions<E>(&mut self, extensions: E) -> &mut Self
    where
        E: IntoIterator,
        E::Item: AsRef<str>,
    {
        extend(&mut self.options.extensions, extensions);
        self
    }

    /// Keeps [`dir`](Self::dir) from taking a file, or the files below a folder.
    pub fn exclude<P: AsRef<Path>>(&mut self, path: P) -> &mut Self {
        self.options.excluded.push(owned(path));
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
        self.options.all_files.define(name, value.into());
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
        self.options.all_files.flags.push(text(flag));
        self
    }

    /// As [`flag`](Self::flag), unless the compiler refuses the argument or warns of it.
    ///
    /// Each run of the script then starts the compiler once more to ask it.
    pub fn flag_if_supported(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.all_files.flag_if_supported(text(flag));
        self
    }

    /// Adds one compiler argument for host code only.
    pub fn host_flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.all_files.host_flags.push(text(flag));
        self
    }

    /// Adds one compiler argument for device code only.
    ///
    /// ```no_run
    /// let mut build = hip_build::Build::new();
    /// if build.get_platform() == hip_build::Platform::Amd {
    ///     build.device_flag("-munsafe-fp-atomics");
    /// }
    /// ```
    pub fn device_flag(&mut self, flag: impl AsRef<OsStr>) -> &mut Self {
        self.options.all_files.device_flags.push(text(flag));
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
        self.options.all_files.fast_math = Some(enabled);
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
        extend(&mut self.options.selection.archs, archs);
        self
    }

    /// Builds for only these of the archs in force, whoever has chosen those.
    ///
    /// On another GPU the program still starts, and launches of these kernels fail.
    ///
    /// ```no_run
    /// hip_build::Build::new().file("wmma.hip").only_archs(["rdna3", "gfx1151"]).compile("wmma");
    /// ```
    pub fn only_archs<A>(&mut self, archs: A) -> &mut Self
    where
        A: IntoIterator,
        A::Item: AsRef<str>,
    {
        extend(&mut self.options.all_files.only_archs, archs);
        self
    }

    /// Chooses the GPU vendor, and with it that vendor's part of the arch list. It outranks
    /// `HIP_PLATFORM`, since the crate's Rust code may be written for it.
    ///
    /// ```no_run
    /// use hip_build::{Build, Platform};
    /// let platform = if cfg!(feature = "cuda") { Platform::Nvidia } else { Platform::Amd };
    /// Build::new().platform(platform).dir("kernels").compile("kernels");
    /// ```
    pub fn platform(&mut self, platform: Platform) -> &mut Self {
        self.options.selection.platform = Some(platform);
        self
    }

    /// Sets how CUDA's runtime is linked: `"static"`, the default, `"shared"` or `"none"`. It has no
    /// effect for AMD.
    pub fn cudart(&mut self, cudart: &str) -> &mut Self {
        self.options.cudart = Some(cudart.to_owned());
        self
    }

    /// Adds PTX for the newest NVIDIA arch in force, which the driver compiles for later GPUs. It has
    /// no effect for AMD.
    pub fn ptx(&mut self, enabled: bool) -> &mut Self {
        self.options.ptx = enabled;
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
        extend(&mut self.options.exported_kernels, kernels);
        self
    }
}

/// # Bindings
impl Build {
    /// Sets whether Rust gets a function for each kernel and a `static` for each variable, which
    /// `hip_launch::include_kernels!` includes. It needs this crate's feature `bindings`.
    ///
    /// ```no_run
    /// hip_build::Build::new().dir("kernels").bindings(true).compile("kernels");
    /// ```
    pub fn bindings(&mut self, enabled: bool) -> &mut Self {
        self.options.bindings = enabled;
        self
    }

    /// Builds an instance of a template kernel, and gives its binding a name. A library's `static`
    /// kernel can be named so too.
    ///
    /// The instance goes into the first source that seems to define the template.
    /// [`SourceFile::instantiate`] chooses another.
    ///
    /// ```no_run
    /// hip_build::Build::new()
    ///     .dir("kernels")
    ///     .bindings(true)
    ///     .instantiate("scale_f32x4", "scale<float, 4>")
    ///     .compile("kernels");
    /// ```
    pub fn instantiate(&mut self, name: &str, kernel: &str) -> &mut Self {
        (self.options.all_files.instances).push((name.to_owned(), kernel.to_owned()));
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

/// # Cargo
impl Build {
    /// Sets whether the package's programs and tests remember the folder of the install's shared
    /// libraries, and so start without `LD_LIBRARY_PATH` outside Cargo too. Off by default.
    ///
    /// Cargo does not apply this to the programs of dependent packages.
    pub fn rpath(&mut self, enabled: bool) -> &mut Self {
        self.options.rpath = enabled;
        self
    }

    /// Sets whether Cargo is told to link the result. On by default.
    ///
    /// A script that links the archive by itself must link it whole, or kernels are lost.
    pub fn cargo_metadata(&mut self, enabled: bool) -> &mut Self {
        self.options.no_cargo_metadata = !enabled;
        self
    }

    /// Sets whether Cargo shows the warnings of this build. On by default.
    pub fn cargo_warnings(&mut self, enabled: bool) -> &mut Self {
        self.options.no_cargo_warnings = !enabled;
        self
    }
}
