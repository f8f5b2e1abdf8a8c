"""The compilers that hip-build and its peers are given."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from measure import BenchError, run

AMD_NAMES = ("system", "rocm6", "rocm7")

# Whatever would give one side a cache, a launcher or other flags.
SCRUBBED_PREFIXES = ("HIP", "ROCM_", "CUDA_PATH", "CCACHE_", "SCCACHE_", "CMAKE_", "CARGO_BUILD_")
SCRUBBED = ("GPU_TARGETS", "AMDGPU_TARGETS", "RUSTC_WRAPPER", "RUSTFLAGS", "CXXFLAGS", "MAKEFLAGS")


@dataclass(frozen=True)
class Toolchain:
    """One install of HIP."""

    # The variables that select it, on top of the scrubbed environment.
    variables: dict[str, str]
    # clang++ or nvcc.
    compiler: Path
    # What a peer adds to each command to make the compiler use this install.
    flags: list[str]
    archs: list[str]
    # The folder of the GPU runtime.
    libraries: Path

    @property
    def env(self) -> dict[str, str]:
        kept = {k: v for k, v in os.environ.items() if k not in SCRUBBED and not k.startswith(SCRUBBED_PREFIXES)}
        return kept | self.variables

    @property
    def version(self) -> str:
        lines = run([self.compiler, "--version"]).splitlines()
        return next((line for line in lines if "release" in line), lines[0])

    def llvm_tool(self, name: str) -> Path:
        return self.compiler.resolve().parent / name


def amd(name: str, folder: Path) -> Toolchain:
    return system() if name == "system" else rocm(folder / name)


def with_hipblas(folder: Path, archs: list[str]) -> Toolchain:
    installed(folder / "rocm6/include/hipblas")
    return replace(rocm(folder / "rocm6"), archs=archs)


def rocm(root: Path) -> Toolchain:
    compiler = installed(root / "llvm/bin/clang++")
    flags = [f"--rocm-path={root}", f"-isystem{root}/include"]
    return Toolchain({"ROCM_PATH": str(root)}, compiler, flags, ["gfx90a", "gfx1030"], root / "lib")


def system() -> Toolchain:
    """The distribution's HIP, with the clang that its hipcc calls."""
    if shutil.which("hipcc") is None:
        raise BenchError("the distribution's HIP packages are not installed: run scripts/toolchains")
    banner = run(["hipcc", "--version", "--offload-arch=gfx90a"]).splitlines()
    hip_version = next(line for line in banner if line.startswith("HIP version")).split()[-1].split("-")[0]
    major = next(line for line in banner if "clang version" in line).split("version ")[1].split(".")[0]
    libraries = Path("/usr/lib") / run(["cc", "-print-multiarch"]).strip()
    flags = ["--rocm-path=/usr", f"--hip-version={hip_version}"]
    if (libraries / "amdgcn/bitcode").is_dir():
        flags.append(f"--hip-device-lib-path={libraries}/amdgcn/bitcode")
    return Toolchain({}, installed(Path(f"/usr/bin/clang++-{major}")), flags, ["gfx90a", "gfx1030"], libraries)


def nvidia(folder: Path) -> Toolchain:
    hip, cuda = folder / "nvidia/hip", folder / "nvidia/cuda"
    variables = {"HIP_PLATFORM": "nvidia", "HIP_PATH": str(hip), "CUDA_PATH": str(cuda)}
    flags = ["-D__HIP_PLATFORM_NVIDIA__", f"-I{hip}/include"]
    return Toolchain(variables, installed(cuda / "bin/nvcc"), flags, ["sm_80", "sm_90"], cuda / "lib")


def installed(tool: Path) -> Path:
    if not tool.exists():
        raise BenchError(f"{tool} does not exist: run scripts/toolchains, or name their folder with --toolchains")
    return tool
