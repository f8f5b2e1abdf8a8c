//! Finds nvcc, its CUDA toolkit, and the HIP headers that map HIP onto CUDA.

use camino::{Utf8Path, Utf8PathBuf};

use super::chosen::Chosen;
use super::tools::{Tools, ask, ask_version};
use super::version::{Version, defined_number, hip_version};
use super::{host_compiler, install};
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::support::env::Env;
use crate::support::process::Invocation;
use crate::support::{CollectVec, os};
use crate::target::Target;

/// A CUDA toolkit, and HIP's headers for it if there are any.
#[derive(Clone, Debug)]
pub struct Cuda {
    /// nvcc.
    pub compiler: Chosen,
    /// The C++ compiler that nvcc runs.
    pub host_compiler: Chosen,
    /// The folder of `cuda_runtime.h`.
    pub include: Utf8PathBuf,
    /// The folder of the static runtime.
    pub libraries: Utf8PathBuf,
    /// The toolkit's version.
    pub version: Version,
    /// The install whose `include` folder has HIP's headers, and their version. Plain CUDA sources
    /// need none, so the error counts only once a source includes them.
    pub hip: Result<(Chosen, Version)>,
}

impl Cuda {
    /// The libraries that a program with CUDA's static runtime links with, in link order.
    pub const RUNTIME_LIBRARIES: [&str; 5] = ["cudadevrt", "cudart_static", "dl", "rt", "pthread"];

    /// Finds the toolkit without running nvcc.
    pub fn find(env: &Env) -> Result<Self> {
        let target = &Target::from_env(env)?;
        let compiler = find_nvcc(env)?;
        let real = compiler
            .path
            .canonicalize_utf8()
            .unwrap_or_else(|_| compiler.path.clone());
        let roots = [&compiler.path, &real]
            .iter()
            .filter_map(|nvcc| nvcc.parent()?.parent())
            .collect_vec();
        let of_target = match target.gnu_name.starts_with("aarch64") {
            true => "targets/sbsa-linux",
            false => "targets/x86_64-linux",
        };
        let folder_with = |file: &str, folders: &[&str]| {
            let mut candidates = roots
                .iter()
                .flat_map(|root| folders.iter().map(|folder| root.join(folder)));
            candidates.find(|folder| folder.join(file).is_file()).ok_or_else(|| {
                Error::toolchain(format!("the CUDA toolkit of `{}` has no {file} for {}", compiler.path, target.triple))
                    .help("install its runtime's development files (`cuda-cudart-dev`), or set `CUDA_PATH` to a whole toolkit")
            })
        };
        let include = folder_with("cuda.h", &[&format!("{of_target}/include"), "include"])?;
        let library_folders = [
            &format!("{of_target}/lib"),
            &format!("lib/{}", target.gnu_name),
            "lib64",
            "lib",
        ];
        let libraries = folder_with(
            "libcudart_static.a",
            &library_folders[..if target.is_cross { 2 } else { 4 }],
        )?;
        let header = std::fs::read(include.join("cuda.h")).unwrap_or_default();
        let number = defined_number(&header, "CUDA_VERSION").unwrap_or(0);
        let version = Version(number / 1000, number % 1000 / 10);
        Ok(Self {
            host_compiler: host_compiler::find(env, target)?,
            hip: find_headers(env, version),
            version,
            compiler,
            include,
            libraries,
        })
    }

    /// Returns the toolkit's root, which has `bin/nvcc`.
    pub fn root(&self) -> &Utf8Path {
        let nvcc = &self.compiler.path;
        nvcc.ancestors().nth(2).unwrap_or(nvcc)
    }

    /// Returns the folder of HIP's headers, if there are any that work with this toolkit.
    pub fn hip_include(&self) -> Option<Utf8PathBuf> {
        Some(self.hip.as_ref().ok()?.0.path.join("include"))
    }

    /// Returns the toolkit's header folders. From CUDA 13, Thrust, CUB and libcu++ have their own.
    pub fn include_folders(&self) -> Vec<Utf8PathBuf> {
        let mut folders = vec![self.include.clone(), self.include.join("cccl")];
        folders.retain(|folder| folder.is_dir());
        folders
    }

    /// Returns the device runtime archive, which nvcc adds to every device link.
    pub fn device_runtime(&self) -> Utf8PathBuf {
        self.libraries.join("libcudadevrt.a")
    }
}

impl Tools for Cuda {
    fn compiler(&self) -> &Chosen {
        &self.compiler
    }

    fn version_line(&self) -> Result<String> {
        ask_version(Invocation::new(&self.compiler.path))
    }

    fn supported(&self, archs: &[Arch]) -> Result<Vec<Arch>> {
        let listing = ask(Invocation::new(&self.compiler.path).arg("--list-gpu-code"))?.stdout;
        let is_listed = |capability: u16| {
            listing
                .split_whitespace()
                .any(|word| word == format!("sm_{capability}"))
        };
        let supported = archs.iter().filter(|arch| {
            arch.as_nvidia()
                .is_some_and(|sm| is_listed(sm.capability()))
        });
        Ok(supported.cloned().collect_vec())
    }
}

/// Returns the nvcc of `CUDA_PATH` or `CUDA_HOME`, or else that of /usr/local/cuda or `PATH`.
pub fn find_nvcc(env: &Env) -> Result<Chosen> {
    let named = ["CUDA_PATH", "CUDA_HOME"]
        .into_iter()
        .find_map(|name| Some((name, env.get(name)?)));
    if let Some((variable, root)) = named {
        let nvcc = Utf8Path::new(root).join("bin/nvcc");
        if nvcc.is_absolute() && os::is_executable(&nvcc) {
            return Ok(Chosen::new(nvcc, format!("from `{variable}`")));
        }
        return Err(Error::toolchain(format!(
            "`{variable}` is set to `{root}`, which has no bin/nvcc"
        ))
        .help("set it to the toolkit's absolute root, such as /usr/local/cuda, or unset it"));
    }
    let usual =
        Some(Utf8Path::new("/usr/local/cuda/bin/nvcc")).filter(|nvcc| os::is_executable(nvcc));
    (usual.map(|nvcc| Chosen::new(nvcc, "the usual place of CUDA")))
        .or_else(|| Some(Chosen::new(env.find_program("nvcc")?, "on `PATH`")))
        .ok_or_else(|| {
            Error::toolchain(
                "the NVIDIA platform needs nvcc, which is neither in /usr/local/cuda nor on `PATH`",
            )
            .help("install the CUDA toolkit, or set `CUDA_PATH` to it")
        })
}

/// Finds HIP's headers for NVIDIA. Unlike for ROCm, `HIP_PATH` overrides `ROCM_PATH`, since these
/// headers are often installed on their own.
fn find_headers(env: &Env, cuda: Version) -> Result<(Chosen, Version)> {
    let named = env
        .get("HIP_PATH")
        .map(Utf8Path::new)
        .filter(|root| root.is_absolute());
    let named = named.and_then(|root| {
        Some((
            Chosen::new(root, "from `HIP_PATH`"),
            hip_version(env, &root.join("include"))?,
        ))
    });
    const REMEDY: &str = "install AMD's `hip-runtime-nvidia` and `hip-dev` packages, or set `HIP_PATH` \
        to headers that have hip/nvidia_detail";
    let Some((root, version)) = named.or_else(|| install::with_headers(env).ok()) else {
        return Err(Error::toolchain("HIP's headers for NVIDIA were not found").help(REMEDY));
    };
    if !root.path.join("include/hip/nvidia_detail").is_dir() {
        let message = format!("the HIP headers in `{}` are for AMD only", root.path);
        return Err(Error::toolchain(message).help(REMEDY));
    }
    // Any other mismatch of versions shows as a compile error.
    if cuda.0 >= 13 && version.0 < 7 {
        return Err(Error::toolchain(format!(
            "the HIP {version} headers in `{}` use parts of CUDA that CUDA {cuda} has removed",
            root.path
        ))
        .help(
            "set `CUDA_PATH` to a CUDA 12 toolkit, or `HIP_PATH` to headers made for this CUDA",
        ));
    }
    Ok((root, version))
}
