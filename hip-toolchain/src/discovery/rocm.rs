//! Finds clang and the device libraries of a ROCm install, in AMD's and the distributions' layouts.

use std::fs::File;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};

use super::chosen::Chosen;
use super::install::{self, numbered};
use super::llvm_libraries::safe_library_path;
use super::tools::{Tools, ask, ask_version};
use super::version::Version;
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::format::bitcode;
use crate::support::env::Env;
use crate::support::process::Invocation;
use crate::support::{CollectVec, PushAll, files, os};
use crate::target::Target;

/// A file that every release of the device libraries has.
const DEVICE_LIBRARY: &str = "ockl.bc";

/// A clang with the HIP headers and device libraries that go with it.
#[derive(Clone, Debug)]
pub struct Rocm {
    /// The install's root, whose `include` folder has the headers.
    pub root: Chosen,
    /// The version of those headers.
    pub hip_version: Version,
    /// Clang itself, never a driver script such as `hipcc`.
    pub compiler: Chosen,
    /// The folder of the device libraries, such as `ocml.bc`.
    pub device_libraries: Chosen,
    library_path: Option<String>,
}

impl Rocm {
    /// Finds the toolchain without running the compiler.
    pub fn find(env: &Env) -> Result<Self> {
        let (root, hip_version) = install::with_headers(env)?;
        let named_libraries = named_device_libraries(env)?;
        let of_install = named_libraries
            .clone()
            .or_else(|| install_device_libraries(&root.path));
        let compiler = match named_compiler(env)? {
            Some(compiler) => compiler,
            None => install_compiler(&root.path, of_install.as_ref())?,
        };
        let device_libraries = of_install
            .or_else(|| compiler_device_libraries(&compiler.path))
            .ok_or_else(|| {
                Error::toolchain(format!("the ROCm device libraries were not found in `{}` or beside `{}`", root.path, compiler.path))
                    .help("install the package `rocm-device-libs`, or set `HIP_DEVICE_LIB_PATH` to the folder that holds ocml.bc")
            })?;
        Ok(Self {
            library_path: safe_library_path(env, &compiler.path),
            root,
            hip_version,
            compiler,
            device_libraries,
        })
    }

    /// Returns a clang command without arguments, and without the variables that would make clang
    /// pick other headers or device libraries.
    pub fn clang(&self) -> Invocation {
        ["HIP_PATH", "ROCM_PATH", "HIP_DEVICE_LIB_PATH"]
            .into_iter()
            .fold(self.invocation(&self.compiler.path), |clang, name| {
                clang.variable(name, None)
            })
    }

    /// Returns a command for one of the toolchain's programs, set up to load its own LLVM
    /// libraries.
    pub fn invocation(&self, program: &Utf8Path) -> Invocation {
        match &self.library_path {
            Some(path) => Invocation::new(program).variable("LD_LIBRARY_PATH", Some(path)),
            None => Invocation::new(program),
        }
    }

    /// Returns the flags that make clang use this install.
    pub fn flags(&self) -> Vec<String> {
        let root = &self.root.path;
        let mut flags = vec![
            format!("--rocm-path={root}"),
            format!("--hip-device-lib-path={}", self.device_libraries.path),
            format!("--hip-version={}.0", self.hip_version),
        ];
        // Clang searches the headers of `--rocm-path` after /usr/include, where a distribution's
        // HIP headers may be. `-isystem` moves them forward, but for /usr/include itself that would
        // break the C++ library's `#include_next`.
        if root
            .canonicalize_utf8()
            .ok()
            .is_none_or(|real| real != "/usr")
        {
            flags.push_all(["-isystem".to_owned(), format!("{root}/include")]);
        }
        flags
    }

    /// Finds an LLVM tool, such as `llvm-objdump`, of the same release as the compiler.
    pub fn tool(&self, name: &str) -> Result<Utf8PathBuf> {
        // Look beside the real compiler first: run as /usr/bin/clang++-15, `-print-prog-name`
        // returns the tool in /usr/bin, which may be of any release.
        let real = self.compiler.path.canonicalize_utf8();
        let beside = real.ok().map(|compiler| compiler.with_file_name(name));
        if let Some(path) = beside.filter(|path| os::is_executable(path)) {
            return Ok(path);
        }
        let output = ask(self.clang().arg(format!("-print-prog-name={name}")))?;
        let path = Utf8Path::new(output.stdout.trim());
        if path.is_absolute() && os::is_executable(path) {
            return Ok(path.to_owned());
        }
        Err(Error::toolchain(format!("`{name}` was not found beside `{}`", self.compiler.path))
            .help("install the LLVM tools of the same version; on Debian they are in `lld-N`, `llvm-N` and `clang-tools-N`"))
    }

    /// Returns where clang expects the helpers of `library`, which is `compiler-rt` or `libgcc`. The
    /// file may be missing.
    pub fn runtime_library(&self, library: &str, target: &Target) -> Result<Utf8PathBuf> {
        let mut clang = self.clang().arg(format!("--rtlib={library}"));
        if target.is_cross {
            clang = clang.arg(format!("--target={}", target.triple));
        }
        Ok(ask(clang.arg("-print-libgcc-file-name"))?
            .stdout
            .trim()
            .into())
    }

    /// Checks that `linker` is an lld of the same major version as the compiler, whose version line
    /// is `compiler_version`.
    pub fn check_linker(&self, linker: &Utf8Path, compiler_version: &str) -> Result<()> {
        let major = clang_major(compiler_version);
        let package = major.map_or("lld".to_owned(), |major| format!("lld-{major}"));
        let remedy = format!(
            "install the lld that belongs to this clang; on Debian and Ubuntu it is the package `{package}`"
        );
        if !linker.is_absolute() || !os::is_executable(linker) {
            return Err(Error::toolchain(format!(
                "`{}` has no lld to link device code with",
                self.compiler.path
            ))
            .help(remedy));
        }
        let flavor: &[&str] = if linker.file_name() == Some("lld") {
            &["-flavor", "gnu"]
        } else {
            &[]
        };
        let output = ask(self.invocation(linker).args(flavor).arg("--version"))?;
        match (major, major_after(&output.stdout, "LLD ")) {
            (Some(clang), Some(lld)) if clang != lld => Err(Error::toolchain(format!(
                "`{linker}` is lld {lld}, but the compiler is clang {clang}"
            ))
            .help(remedy)),
            _ => Ok(()),
        }
    }

    /// Returns the compiler's major version, which is also the newest bitcode version that it
    /// reads.
    pub fn llvm_major(&self) -> Result<Option<u32>> {
        Ok(major_after(&self.version_line()?, " version "))
    }
}

impl Tools for Rocm {
    fn compiler(&self) -> &Chosen {
        &self.compiler
    }

    fn version_line(&self) -> Result<String> {
        ask_version(self.clang())
    }

    fn supported(&self, archs: &[Arch]) -> Result<Vec<Arch>> {
        let output = ask(self.clang().args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "--print-supported-cpus",
        ]))?;
        let listing = output.stdout + &output.stderr;
        let mut libraries = files::names_in(&self.device_libraries.path);
        libraries.retain(|name| name.starts_with("oclc_isa_version_"));
        let is_supported = |processor: &str| {
            let library = format!(
                "oclc_isa_version_{}.bc",
                processor.trim_start_matches("gfx")
            );
            listing.split_whitespace().any(|word| word == processor)
                && (libraries.is_empty() || libraries.contains(&library))
        };
        let supported = archs
            .iter()
            .filter(|arch| arch.as_amd().is_some_and(|id| is_supported(id.processor())));
        Ok(supported.cloned().collect_vec())
    }
}

/// Returns the major version in the first line of `clang --version`.
pub fn clang_major(version_line: &str) -> Option<u32> {
    major_after(version_line, " version ")
}

fn major_after(text: &str, marker: &str) -> Option<u32> {
    text.split_once(marker)?.1.split('.').next()?.parse().ok()
}

/// Returns the clang that `HIPCXX` or `HIP_CLANG_PATH` selects, if either does.
fn named_compiler(env: &Env) -> Result<Option<Chosen>> {
    if let Some((variable, value)) = env.get_for_target("HIPCXX") {
        let path = env.find_program(value).ok_or_else(|| {
            Error::toolchain(format!("`{variable}` is set to `{value}`, which is not a program"))
                .help("set it to the absolute path of clang++, amdclang++ or hipcc, and put flags in `HIPFLAGS`")
        })?;
        let name = path.file_name().unwrap_or_default();
        if name.starts_with("amdclang") {
            let beside = path
                .canonicalize_utf8()
                .ok()
                .map(|real| real.with_file_name("clang++"));
            let beside = beside.filter(|clang| os::is_executable(clang));
            return Ok(
                beside.map(|clang| Chosen::new(clang, format!("the clang behind `{variable}`")))
            );
        }
        // If `HIPCXX` names hipcc, pick the clang that hipcc would: `HIP_CLANG_PATH`, then the
        // install's.
        if !name.starts_with("hipcc") {
            return Ok(Some(Chosen::new(path, format!("from `{variable}`"))));
        }
    }
    let Some(folder) = env.get("HIP_CLANG_PATH").map(Utf8Path::new) else {
        return Ok(None);
    };
    let clang = clang_in(folder, None)
        .filter(|_| folder.is_absolute())
        .ok_or_else(|| {
            Error::toolchain(format!(
                "`HIP_CLANG_PATH` is set to `{folder}`, which has no clang++"
            ))
            .help("set it to the absolute path of the compiler's folder, or unset it")
        })?;
    Ok(Some(Chosen::new(clang, "from `HIP_CLANG_PATH`")))
}

fn install_compiler(root: &Utf8Path, device_libraries: Option<&Chosen>) -> Result<Chosen> {
    let bundled = ["llvm/bin", "lib/llvm/bin", "lib64/rocm/llvm/bin"]
        .into_iter()
        .find_map(|folder| clang_in(&root.join(folder), None));
    if let Some(clang) = bundled {
        return Ok(Chosen::new(clang, "the install's own"));
    }
    // A distribution has many clangs, and the right one is the one that built its device libraries.
    let mut llvms = numbered(&root.join("lib"), "llvm-")
        .into_iter()
        .map(|llvm| llvm.join("bin/clang++"));
    let with_libraries =
        llvms.find(|clang| os::is_executable(clang) && compiler_device_libraries(clang).is_some());
    let made_by = device_libraries.and_then(|folder| written_by(&folder.path.join(DEVICE_LIBRARY)));
    let clang = with_libraries.or_else(|| clang_in(&root.join("bin"), made_by));
    clang.map(|clang| Chosen::new(clang, "it goes with the device libraries")).ok_or_else(|| {
        Error::toolchain(format!("`{root}` has HIP's headers but no clang"))
            .help("install the compiler (`hipcc` on Debian and Ubuntu, `rocm-llvm` from AMD), or name it in `HIPCXX`")
    })
}

/// Returns the clang in `folder` of version `major`, or else the unversioned one, or else the
/// oldest newer one.
fn clang_in(folder: &Utf8Path, major: Option<u32>) -> Option<Utf8PathBuf> {
    const RELEASES_AHEAD: u32 = 30;
    let of_release = |major: u32| format!("clang++-{major}");
    let oldest = major.unwrap_or(15);
    (major.map(of_release).into_iter())
        .chain(["clang++", "clang"].map(str::to_owned))
        .chain((oldest..oldest + RELEASES_AHEAD).map(of_release))
        .map(|name| folder.join(name))
        .find(|path| os::is_executable(path))
}

/// Returns the major version of the LLVM that wrote a bitcode file.
fn written_by(module: &Utf8Path) -> Option<u32> {
    let mut start = Vec::new();
    File::open(module)
        .ok()?
        .take(256)
        .read_to_end(&mut start)
        .ok()?;
    bitcode::llvm_major(&start)
}

fn named_device_libraries(env: &Env) -> Result<Option<Chosen>> {
    let named = ["HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH"]
        .into_iter()
        .find_map(|name| Some((name, env.get(name)?)));
    let Some((variable, value)) = named else {
        return Ok(None);
    };
    let folders = value
        .split(':')
        .map(Utf8PathBuf::from)
        .filter(|folder| folder.is_absolute());
    let found = first_with_libraries(folders, &format!("from `{variable}`")).ok_or_else(|| {
        Error::toolchain(format!(
            "`{variable}` is set to `{value}`, which has no ROCm device libraries"
        ))
        .help(
            "set it to the absolute path of the folder that holds ocml.bc and ockl.bc, or unset it",
        )
    })?;
    Ok(Some(found))
}

fn install_device_libraries(root: &Utf8Path) -> Option<Chosen> {
    let debian = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = ["", "lib", "lib/llvm", "lib64", &debian]
        .map(|folder| root.join(folder).join("amdgcn/bitcode"));
    first_with_libraries(folders, "the install's own")
}

/// Finds the device libraries in the compiler's resource folder.
fn compiler_device_libraries(clang: &Utf8Path) -> Option<Chosen> {
    let real = clang.canonicalize_utf8().ok()?;
    let mut folders = Vec::new();
    for compiler in [clang, &real] {
        let Some(llvm) = compiler.parent().and_then(Utf8Path::parent) else {
            continue;
        };
        for parent in ["lib/clang", "lib64/clang"] {
            for resources in numbered(&llvm.join(parent), "") {
                folders.push(resources.join("amdgcn/bitcode"));
                folders.push(resources.join("lib/amdgcn/bitcode"));
            }
        }
    }
    first_with_libraries(folders, "beside the compiler")
}

fn first_with_libraries(
    folders: impl IntoIterator<Item = Utf8PathBuf>,
    why: &str,
) -> Option<Chosen> {
    let folder = folders
        .into_iter()
        .find(|folder| folder.join(DEVICE_LIBRARY).is_file())?;
    Some(Chosen::new(folder, why))
}
