"""One workload on disk, with one of the build systems that are compared."""

import json
import os
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from measure import BenchError, median_of, run, seconds
from toolchains import Toolchain
from workloads import Edit, Workload, template

REPOSITORY = Path(__file__).resolve().parents[2]
JOBS = len(os.sched_getaffinity(0))


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def write_crate(folder: Path, build_dependency: str, build_script: str) -> None:
    """A program named after its folder, on the repository's locked dependencies."""
    manifest = (
        f'[package]\nname = "{folder.name}"\nversion = "0.0.0"\nedition = "2024"\n\n'
        f"[build-dependencies]\n{build_dependency}\n\n[workspace]\n"
    )
    write_files(folder, {"Cargo.toml": manifest, "build.rs": build_script, "src/main.rs": "fn main() {}\n"})
    shutil.copy(REPOSITORY / "Cargo.lock", folder)


def rust_list(items: list[str]) -> str:
    return json.dumps(items)


HIP_BUILD = f"hip-build = {{ path = {json.dumps(str(REPOSITORY / 'hip-build'))} }}"
CC = 'cc = { version = "1", features = ["parallel"] }'


class Project(ABC):
    """Its measurements are taken once, when first asked for, and shared by all scenarios."""

    label: str
    suffix = ".hip"

    def __init__(self, folder: Path, workload: Workload, toolchain: Toolchain) -> None:
        self.folder = folder
        self.workload = workload
        self.toolchain = toolchain
        self.env = toolchain.env
        self.edits = 0
        write_files(folder, {self.file_name(name): text for name, text in workload.files.items()})
        self.configure()

    @abstractmethod
    def configure(self) -> None:
        """Does all that is not timed: writes build files and builds Rust dependencies."""

    @abstractmethod
    def build(self) -> None: ...

    @abstractmethod
    def clean(self) -> None: ...

    def file_name(self, name: str) -> str:
        return name.replace(".hip", self.suffix)

    @property
    def edited_file(self) -> Path:
        return self.folder / self.file_name(self.workload.edit.path)

    def sample_clean(self) -> float:
        self.clean()
        return seconds(self.build)

    def sample_edit(self, edit: Edit) -> float:
        # A constant that no earlier edit had, so that no cache knows the result.
        self.edits += 1
        text = self.workload.files[edit.path]
        if edit.old not in text:
            raise BenchError(f"{edit.path} does not have `{edit.old}`")
        write_files(self.folder, {self.file_name(edit.path): text.replace(edit.old, edit.new.format(self.edits))})
        return seconds(self.build)

    def restore(self) -> None:
        """Takes back the edits, if there were any."""
        text = self.workload.files[self.workload.edit.path]
        if self.edited_file.read_text() != text:
            self.edited_file.write_text(text)

    @cached_property
    def clean_seconds(self) -> float:
        return median_of(self.sample_clean)

    @cached_property
    def edit_seconds(self) -> float:
        return self.seconds_for(self.workload.edit)

    def seconds_for(self, edit: Edit) -> float:
        _ = self.clean_seconds
        return median_of(lambda: self.sample_edit(edit))

    @cached_property
    def unchanged_seconds(self) -> float:
        _ = self.clean_seconds
        return median_of(lambda: seconds(self.build))


class CMake(Project):
    """CMake + Ninja, calling clang itself. Only Ninja's run is timed."""

    label = "CMake + Ninja"

    def configure(self) -> None:
        write_files(self.folder, {"CMakeLists.txt": template("CMakeLists.txt")})
        options = {
            "CMAKE_CXX_COMPILER": str(self.toolchain.compiler),
            "TOOLCHAIN_FLAGS": ";".join(self.toolchain.flags),
            "RUNTIME_FOLDER": str(self.toolchain.libraries),
            "ARCHS": ";".join(self.toolchain.archs),
            "SOURCES": ";".join(self.workload.sources),
            "INCLUDES": ";".join(self.workload.includes),
            "DEFINES": ";".join(self.workload.defines),
            "RDC": "ON" if self.workload.needs_rdc else "OFF",
        }
        run(["cmake", "-GNinja", "-Bbuild", *(f"-D{k}={v}" for k, v in options.items())], self.folder, self.env)

    def build(self) -> None:
        run(["ninja", "-Cbuild", f"-j{JOBS}"], self.folder, self.env)

    def clean(self) -> None:
        run(["ninja", "-Cbuild", "clean"], self.folder, self.env)

    @cached_property
    def unedited_output(self) -> Path:
        _ = self.clean_seconds
        self.restore()
        self.build()
        return Path(shutil.copy(self.folder / "build/libkernels.so", self.folder / "unedited.so"))


class CargoProject(Project):
    """A crate. The whole `cargo build --release` is timed: build script, rustc and the host link."""

    def write_crate(self, build_dependency: str, build_script: str) -> None:
        self.env["CARGO_TARGET_DIR"] = str(self.target)
        write_crate(self.folder, build_dependency, "fn main() {}\n")
        self.build()
        write_files(self.folder, {"build.rs": build_script})

    def sample_first_build(self, profile: str, variables: dict[str, str]) -> float:
        """Builds in an empty target folder, so that the build dependencies are compiled too."""
        target = self.folder / "first-build"
        env = self.env | variables | {"CARGO_TARGET_DIR": str(target), "CARGO_BUILD_JOBS": str(JOBS)}
        shutil.rmtree(target, ignore_errors=True)
        return seconds(lambda: run(["cargo", "build", "--offline", f"--profile={profile}"], self.folder, env))

    @property
    def target(self) -> Path:
        return self.folder.parents[1] / "target"

    def build(self) -> None:
        self.cargo("build")

    def clean(self) -> None:
        self.cargo("clean", "-p", self.folder.name)

    def cargo(self, *arguments: str) -> None:
        run(["cargo", *arguments, "--release", "--quiet"], self.folder, self.env | {"CARGO_BUILD_JOBS": str(JOBS)})


class CcHipcc(CargoProject):
    """The `cc` + hipcc script that crates write by hand today, made parallel and spared hipcc's start-up."""

    label = "cc build script"

    def configure(self) -> None:
        flags = [*self.toolchain.flags, *(f"--offload-arch={arch}" for arch in self.toolchain.archs)]
        script = (
            template("cc_hipcc.rs.in")
            .replace("@COMPILER@", json.dumps(str(self.toolchain.compiler)))
            .replace("@FLAGS@", rust_list(flags))
            .replace("@SOURCES@", rust_list(self.workload.sources))
            .replace("@RDC@", json.dumps(self.workload.needs_rdc))
            .replace("@RUNTIME_FOLDER@", json.dumps(str(self.toolchain.libraries)))
        )
        self.write_crate(CC, script)


class CcCuda(CargoProject):
    """`cc`'s own CUDA mode, in parallel. It device-links only files named `.cu`."""

    label = "cc, CUDA mode"
    suffix = ".cu"

    def configure(self) -> None:
        self.env["NVCC"] = str(self.toolchain.compiler)
        targets = [f"-gencode=arch={arch.replace('sm_', 'compute_')},code={arch}" for arch in self.toolchain.archs]
        script = (
            template("cc_cuda.rs.in")
            .replace("@FLAGS@", rust_list(self.toolchain.flags + targets))
            .replace("@SOURCES@", rust_list([self.file_name(name) for name in self.workload.sources]))
            .replace("@RUNTIME_FOLDER@", json.dumps(str(self.toolchain.libraries)))
        )
        self.write_crate(CC, script)


@dataclass(frozen=True)
class ScriptRun:
    """What our build script measured of itself, on its latest run."""

    finished_ns: int
    seconds: float
    peak_mib: float


class HipBuild(CargoProject):
    """hip-build with its defaults."""

    label = "hip-build"

    def configure(self) -> None:
        self.env["HIP_ARCHS"] = ",".join(self.toolchain.archs)
        calls = [f".files({rust_list(self.workload.sources)})"]
        calls += [f'.include("{folder}")' for folder in self.workload.includes]
        for name, _, value in (define.partition("=") for define in self.workload.defines):
            calls.append(f'.define("{name}", {json.dumps(value or "1")})')
        if self.workload.precompile:
            calls.append(f'.precompile("{self.workload.precompile}")')
        self.write_script(HIP_BUILD, calls)
        self.peak_mib = 0.0

    def write_script(self, dependency: str, calls: list[str]) -> None:
        self.write_crate(dependency, template("hip_build.rs.in").replace("@CALLS@", "".join(calls)))

    def sample_clean(self) -> float:
        taken = super().sample_clean()
        self.peak_mib = max(self.peak_mib, self.script_run.peak_mib)
        return taken

    def finish_build(self) -> None:
        """Leaves a finished build of the sources as they are now."""
        _ = self.clean_seconds
        self.build()

    def out_file(self, name: str) -> Path:
        found = self.target.glob(f"release/build/{self.folder.name}-*/out/{name}")
        return max(found, key=lambda path: path.stat().st_mtime_ns)

    @property
    def script_run(self) -> ScriptRun:
        path = self.out_file("script-run.txt")
        taken, peak_kib = path.read_text().split()
        return ScriptRun(path.stat().st_mtime_ns, float(taken), int(peak_kib) / 1024)

    @property
    def jobs(self) -> list[dict[str, Any]]:
        """The jobs that the build script ran on its latest run."""
        jobs: list[dict[str, Any]] = json.loads(self.out_file("hip-build/kernels/report.json").read_text())["jobs"]
        return jobs

    @property
    def archive_kib(self) -> float:
        self.finish_build()
        return self.out_file("libkernels.a").stat().st_size / 1024

    @property
    def program(self) -> Path:
        return self.target / "release" / self.folder.name


class WithBindings(HipBuild):
    """The corpus, with a binding that rustc compiles for one instance of each file's template."""

    def write_script(self, dependency: str, calls: list[str]) -> None:
        names = [Path(path).stem for path in self.workload.sources if path.startswith("kernels/")]
        calls = [*calls, ".bindings(true)", *(f'.instantiate("{name}_1", "{name}<1>")' for name in names)]
        launch = f"[dependencies]\nhip-launch = {{ path = {json.dumps(str(REPOSITORY / 'hip-launch'))} }}"
        super().write_script(dependency.replace(" }", ', features = ["bindings"] }') + f"\n\n{launch}", calls)
        main = 'pub mod kernels { hip_launch::include_kernels!("kernels"); }\nfn main() {}\n'
        write_files(self.folder, {"src/main.rs": main})


class WholeLink(HipBuild):
    """hip-build with one device link for the whole library."""

    label = "one whole link"

    def configure(self) -> None:
        self.env["HIP_BUILD_NO_GROUPS"] = "1"
        super().configure()
