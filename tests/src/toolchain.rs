//! The toolchains that `scripts/toolchains` installs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::{Run, command, places};

/// A real toolchain. Using one that is not installed fails the test.
///
/// Take any but `System` through [`on_toolchains!`](crate::on_toolchains): it puts the toolchain in
/// the test's name, by which `scripts/test` leaves out what a machine cannot have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolchain {
    /// The distribution's packages: on Debian 12, HIP 5.2 and clang 15.
    System,
    /// HIP 6.4 and clang 19, laid out like `/opt/rocm`.
    Rocm6,
    /// HIP 7.2 and clang 22, laid out like `/opt/rocm`.
    Rocm7,
    /// `Rocm7` with `HIPFLAGS=--offload-new-driver`.
    Rocm7NewDriver,
    /// `Rocm6` with clang 20, which has no compiler-rt.
    Clang20,
    /// `Clang20` with `HIPFLAGS=--offload-new-driver`.
    Clang20NewDriver,
    /// `Rocm7` with clang 23, whose default is the new offload driver.
    Clang23,
    /// `Clang23` with `HIPFLAGS=--no-offload-new-driver`.
    Clang23OldDriver,
    /// `Rocm7` with clang 24, which has only the new offload driver.
    Clang24,
    /// nvcc 12.1 and HIP's NVIDIA headers.
    Nvidia,
    /// nvcc 13, for which no installed HIP headers work.
    Cuda13,
}

/// Makes one test for each toolchain out of functions that take a [`Toolchain`].
///
/// `amd: f, g` gives `f::system`, `f::rocm6`, `f::rocm7` and the same for `g`. `drivers: f` gives
/// one for each offload driver, `f::system` and `f::rocm7_new_driver`, and `registrations: f` one for
/// each shape of host object, which adds `f::rocm7`. And `[rocm6, nvidia]: f` gives just those.
#[macro_export]
macro_rules! on_toolchains {
    (amd: $($test:ident),+ $(,)?) => {
        $crate::on_toolchains!([system, rocm6, rocm7]: $($test),+);
    };
    (drivers: $($test:ident),+ $(,)?) => {
        $crate::on_toolchains!([system, rocm7_new_driver]: $($test),+);
    };
    (registrations: $($test:ident),+ $(,)?) => {
        $crate::on_toolchains!([system, rocm7, rocm7_new_driver]: $($test),+);
    };
    ([$($name:ident),+]: $test:ident) => {
        mod $test {
            $(#[test]
            fn $name() {
                super::$test($crate::on_toolchains!(@ $name));
            })+
        }
    };
    ($names:tt: $($test:ident),+ $(,)?) => {
        $($crate::on_toolchains!($names: $test);)+
    };
    (@ system) => { $crate::Toolchain::System };
    (@ rocm6) => { $crate::Toolchain::Rocm6 };
    (@ rocm7) => { $crate::Toolchain::Rocm7 };
    (@ rocm7_new_driver) => { $crate::Toolchain::Rocm7NewDriver };
    (@ clang20) => { $crate::Toolchain::Clang20 };
    (@ clang20_new_driver) => { $crate::Toolchain::Clang20NewDriver };
    (@ clang23) => { $crate::Toolchain::Clang23 };
    (@ clang23_old_driver) => { $crate::Toolchain::Clang23OldDriver };
    (@ clang24) => { $crate::Toolchain::Clang24 };
    (@ nvidia) => { $crate::Toolchain::Nvidia };
    (@ cuda13) => { $crate::Toolchain::Cuda13 };
}

impl Toolchain {
    /// The folder of the install.
    pub fn root(self) -> PathBuf {
        let name = match self {
            Self::System => "system",
            Self::Rocm6 => "rocm6",
            Self::Rocm7 | Self::Rocm7NewDriver => "rocm7",
            Self::Clang20 | Self::Clang20NewDriver => "clang20",
            Self::Clang23 | Self::Clang23OldDriver => "clang23",
            Self::Clang24 => "clang24",
            Self::Nvidia => "nvidia",
            Self::Cuda13 => "cuda13",
        };
        let root = match self {
            Self::System => PathBuf::from("/usr"),
            _ => places::toolchains().join(name),
        };
        assert!(
            ["include/hip", "hip/include/hip", "bin/nvcc"]
                .iter()
                .any(|part| root.join(part).exists()),
            "the {name} toolchain is missing from {}: run `scripts/toolchains {name}`",
            root.display()
        );
        root
    }

    /// The arch that tests use unless they are about archs.
    pub fn arch(self) -> &'static str {
        match self {
            Self::Nvidia | Self::Cuda13 => "sm_80",
            _ => "gfx90a",
        }
    }

    /// The variables that choose this toolchain and let its programs start.
    pub fn variables(self) -> Vec<(&'static str, String)> {
        let root = self.root().display().to_string();
        match self {
            Self::System => Vec::new(),
            Self::Cuda13 => vec![("CUDA_PATH", root)],
            Self::Nvidia => vec![
                ("HIP_PLATFORM", "nvidia".into()),
                ("HIP_PATH", format!("{root}/hip")),
                ("CUDA_PATH", format!("{root}/cuda")),
            ],
            _ => {
                let libraries = ("LD_LIBRARY_PATH", format!("{root}/lib"));
                let mut variables = vec![("ROCM_PATH", root), libraries];
                variables.extend(self.driver_flag().map(|flag| ("HIPFLAGS", flag.into())));
                variables
            }
        }
    }

    /// A scrubbed command with this toolchain's variables.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command(program);
        command.envs(self.variables());
        command
    }

    /// A command that runs `program` on a simulated GPU, under this toolchain's runtime.
    pub fn simulate(self, arch: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(crate::cargo_hip());
        command.args(["simulate", arch]).arg(program);
        command
    }

    /// One of this toolchain's LLVM programs, such as `clang++` or `llvm-objdump`.
    pub fn llvm_tool(self, name: &str) -> PathBuf {
        match self {
            Self::System => system_llvm().join("bin").join(name),
            Self::Nvidia | Self::Cuda13 => panic!("a CUDA toolkit has no LLVM"),
            _ => self.root().join("llvm/bin").join(name),
        }
    }

    /// The folder of `libamdhip64.so` and comgr.
    pub fn library_folder(self) -> PathBuf {
        match self {
            Self::System => format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into(),
            _ => self.root().join("lib"),
        }
    }

    /// The folder of the device libraries.
    pub fn device_libraries(self) -> PathBuf {
        if self != Self::System {
            return self.root().join("amdgcn/bitcode");
        }
        let resources = command(self.llvm_tool("clang++"))
            .arg("-print-resource-dir")
            .run();
        [self.library_folder(), resources.stdout.trim().into()]
            .into_iter()
            .map(|folder| folder.join("amdgcn/bitcode"))
            .find(|folder| folder.exists())
            .expect("the system toolchain has no device libraries")
    }

    /// `clang++` with what it needs to find this HIP, for builds that hip-build has no part in.
    pub fn clang(self) -> Command {
        let root = self.root();
        let mut clang = command(self.llvm_tool("clang++"));
        clang
            .arg("-Wno-unused-command-line-argument")
            .arg(format!("--rocm-path={}", root.display()))
            .arg(format!("--hip-version={}", self.hip_version()))
            .arg(format!(
                "--hip-device-lib-path={}",
                self.device_libraries().display()
            ))
            .arg("-L")
            .arg(self.library_folder());
        if self != Self::System {
            // Otherwise the distribution's HIP headers win.
            clang.arg("-isystem").arg(root.join("include"));
        }
        clang.args(self.driver_flag());
        clang
    }

    /// The flag that chooses an offload driver other than the compiler's default.
    pub fn driver_flag(self) -> Option<&'static str> {
        match self {
            Self::Rocm7NewDriver | Self::Clang20NewDriver => Some("--offload-new-driver"),
            Self::Clang23OldDriver => Some("--no-offload-new-driver"),
            _ => None,
        }
    }

    fn hip_version(self) -> String {
        let header = fs::read_to_string(self.root().join("include/hip/hip_version.h")).unwrap();
        let part = |name: &str| {
            let prefix = format!("#define HIP_VERSION_{name} ");
            header.lines().find_map(|line| line.strip_prefix(&prefix))
        };
        ["MAJOR", "MINOR", "PATCH"]
            .map(|name| part(name).unwrap())
            .join(".")
    }
}

/// The LLVM that the distribution's hipcc package was made for.
fn system_llvm() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let query = ["--show", "--showformat=${Depends}", "hipcc"];
        let depends = command("dpkg-query").args(query).run().stdout;
        let major = depends
            .split([' ', ','])
            .find_map(|package| package.strip_prefix("clang-")?.parse::<u32>().ok())
            .expect("the hipcc package depends on no clang");
        format!("/usr/lib/llvm-{major}").into()
    })
}
