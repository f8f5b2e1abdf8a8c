"""What is measured, and the targets that it is held to."""

import dataclasses
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import ggml
import instructions
import kernels
import toolchains
import workloads
from ggml_results import ggml_results
from measure import BenchError, in_turns, median_of, run, seconds
from projects import CC, HIP_BUILD, CcCuda, CcHipcc, CMake, HipBuild, Project, WholeLink, WithBindings, write_crate
from results import Row, below, faster, growth, none
from session import Session
from simulator import simulator

ADDED_ARCH = "gfx908"
GGML_ARCHS = ["gfx1100", "gfx90a"]


def clean_and_edit(ours: Project, peer: Project, clean: float | None = None, edit: float | None = None) -> Iterator[Row]:
    yield faster("clean build", ours.clean_seconds, peer.label, peer.clean_seconds, clean)
    yield faster("one kernel file edited", ours.edit_seconds, peer.label, peer.edit_seconds, edit)


def machine_code(session: Session) -> Iterator[Row]:
    """The corpus's instructions, against those of clang's whole-program link"""
    ours, peer = session.project(HipBuild), session.project(CMake)
    ours.restore()
    ours.finish_build()
    found = instructions.compare(ours.program, peer.unedited_output, session.amd, session.scratch)
    reference, total = "whole-program link", found.functions
    same = found.same_opcodes
    yield Row("same instructions", same, "functions", reference, total, target="all", met=same == total)
    yield Row("same instructions, in the same order", found.same_order, "functions", reference, total)
    yield Row("size of the code objects", found.size_ratio, "×", reference)


def against_cmake(session: Session) -> Iterator[Row]:
    """The corpus, against CMake + Ninja"""
    ours = session.project(HipBuild)
    yield from clean_and_edit(ours, session.project(CMake), clean=3.5, edit=6)
    yield below("peak memory of the build script", ours.peak_mib, "MiB", 100)


def against_cc(session: Session) -> Iterator[Row]:
    """The corpus, against a cc + hipcc build script"""
    yield from clean_and_edit(session.project(HipBuild), session.project(CcHipcc))


def bindings(session: Session) -> Iterator[Row]:
    """The corpus with bindings, against the same without"""
    sides = [session.project(WithBindings), session.project(HipBuild)]
    # The difference is about as large as the noise of one sample.
    ours, plain = in_turns(*(side.sample_clean for side in sides), turns=9)
    yield growth("clean build", ours, "no bindings", plain, 1.15)
    edit = sides[0].workload.edit
    ours, plain = in_turns(*(partial(median_of, partial(side.sample_edit, edit)) for side in sides))
    yield growth("one kernel file edited", ours, "no bindings", plain, 1.25)


def incremental(session: Session) -> Iterator[Row]:
    """What reruns in the corpus"""
    ours = session.project(HipBuild)
    ours.finish_build()
    before = ours.script_run
    yield Row("nothing changed", ours.unchanged_seconds, "s")
    yield none("nothing changed: build script", int(ours.script_run != before), "runs")

    def touch() -> float:
        ours.edited_file.touch()
        return seconds(ours.build)

    yield Row("one file touched", median_of(touch), "s")
    if ours.script_run == before:
        raise BenchError("Cargo did not rerun the build script for a touched source")
    yield none("one file touched: compilers and linkers", len(ours.jobs), "jobs")

    archs = ours.env["HIP_ARCHS"]
    ours.env["HIP_ARCHS"] = f"{archs},{ADDED_ARCH}"
    yield Row(f"{ADDED_ARCH} added", seconds(ours.build), "s")
    ours.env["HIP_ARCHS"] = archs
    own = sum(job["arch"] == ADDED_ARCH for job in ours.jobs)
    yield Row(f"{ADDED_ARCH} added: its own jobs", own, "jobs")
    yield none(f"{ADDED_ARCH} added: jobs of the host or of other archs", len(ours.jobs) - own, "jobs")


def scale(session: Session) -> Iterator[Row]:
    """The large corpus, against the ordinary one"""
    small, large = session.project(HipBuild), session.project(HipBuild, session.large_corpus)
    base = f"{session.options.kernel_files} kernel files"
    yield growth("clean build", large.clean_seconds, base, small.clean_seconds, 11)
    yield growth("one kernel file edited", large.edit_seconds, base, small.edit_seconds, 2)
    yield below("peak memory of the build script", large.peak_mib, "MiB", 200)


def scale_against_cmake(session: Session) -> Iterator[Row]:
    """The large corpus, against CMake + Ninja"""
    corpus = session.large_corpus
    yield from clean_and_edit(session.project(HipBuild, corpus), session.project(CMake, corpus))


def fill_shared_cache(session: Session, project: HipBuild) -> Path:
    """A cache that another checkout of the same crate has filled."""
    cache, other = session.scratch / "shared-cache", session.scratch / "other-checkout" / project.folder.name
    shutil.copytree(project.folder, other)
    run(["cargo", "build", "--release"], other, project.env | {"HIP_BUILD_CACHE": str(cache)})
    return cache


def shared_cache(session: Session) -> Iterator[Row]:
    """The corpus with no earlier build, from a warm shared cache"""
    ours, peer = session.project(HipBuild, tag="second"), session.project(CMake)
    ours.env["HIP_BUILD_CACHE"] = str(fill_shared_cache(session, ours))

    def script_seconds() -> float:
        ours.sample_clean()
        return ours.script_run.seconds

    yield faster("clean build", ours.clean_seconds, peer.label, peer.clean_seconds)
    yield below("time in the build script", median_of(script_seconds), "s", 1)
    yield none("compilers and linkers", len(ours.jobs), "jobs")


def pack(session: Session) -> Iterator[Row]:
    """The corpus from a prebuilt pack"""
    ours, peer = session.project(HipBuild, tag="pack"), session.project(CMake)
    run([session.cargo_hip, "hip", "prebuild", "--profile=release"], ours.folder, ours.env)
    ours.env["HIP_BUILD_PREBUILT"] = "require"
    yield faster("clean build", ours.clean_seconds, peer.label, peer.clean_seconds, 50)
    yield Row("time in the build script", ours.script_run.seconds, "s")
    size = sum(path.stat().st_size for path in (ours.folder / "hip-prebuilt").glob("*.release.hippack"))
    yield Row("size of the pack", size / 1024, "KiB")


def ggml_projects(session: Session, workload: workloads.Workload, archs: list[str]) -> tuple[HipBuild, CMake]:
    toolchain, tag = toolchains.with_hipblas(session.options.toolchains, archs), "_".join(archs)
    return session.project(HipBuild, workload, toolchain, tag), session.project(CMake, workload, toolchain, tag)


def ggml_heavy(session: Session, archs: list[str]) -> Iterator[Row]:
    ours, peer = ggml_projects(session, ggml.heavy(session.ggml), archs)
    ours.clean_seconds, peer.clean_seconds = in_turns(ours.sample_clean, peer.sample_clean)
    yield faster("clean build", ours.clean_seconds, peer.label, peer.clean_seconds, 1.1)


def ops(session: Session) -> Iterator[Row]:
    """A quarter of ggml's operations, for gfx1100 (always on rocm6, which has hipBLAS)"""
    ours, peer = ggml_projects(session, ggml.ops(session.ggml), GGML_ARCHS[:1])
    ours.clean_seconds, peer.clean_seconds = in_turns(ours.sample_clean, peer.sample_clean)
    yield from clean_and_edit(ours, peer, clean=1.7, edit=4)
    our_time, peer_time = (side.seconds_for(ggml.HOST_EDIT) for side in (ours, peer))
    yield faster("host code of common.cuh edited", our_time, peer.label, peer_time, 2)


def heavy(session: Session) -> Iterator[Row]:
    """Four of ggml's template instances, for gfx1100"""
    return ggml_heavy(session, GGML_ARCHS[:1])


def ggml_for_two_archs(session: Session) -> Iterator[Row]:
    """The operations and then the template instances, for gfx1100 and gfx90a"""
    yield from clean_and_edit(*ggml_projects(session, ggml.ops(session.ggml), GGML_ARCHS), clean=1.7, edit=4)
    yield from ggml_heavy(session, GGML_ARCHS)


def whole_ggml(session: Session) -> Iterator[Row]:
    """All of ggml's HIP back end, for gfx1100"""
    ours, peer = ggml_projects(session, ggml.whole(session.ggml), GGML_ARCHS[:1])
    yield faster("clean build", ours.clean_seconds, peer.label, peer.clean_seconds, 1)
    differences = session.options.work / "different-kernels.txt"
    yield from kernels.compare(session.cargo_hip, ours.program, peer.unedited_output, differences)


def group_price(session: Session) -> Iterator[Row]:
    """The worst cases for link groups, against one whole link"""
    ours, whole = (session.project(kind, workloads.chain(60)) for kind in (HipBuild, WholeLink))
    yield growth("60 files over 60 helpers: a helper edited", ours.edit_seconds, whole.label, whole.edit_seconds, 2)
    ours, whole = (session.project(kind, workloads.table(20)) for kind in (HipBuild, WholeLink))
    yield growth("20 files over a table: the archive", ours.archive_kib, whole.label, whole.archive_kib, 2, "KiB")


def rocprim(session: Session) -> Iterator[Row]:
    """Three heavy rocPRIM files (always on rocm6, which has rocPRIM)"""
    workload, toolchain = workloads.rocprim(), toolchains.amd("rocm6", session.options.toolchains)
    ours, peer = session.project(HipBuild, workload, toolchain), session.project(CMake, workload, toolchain)
    yield from clean_and_edit(ours, peer, clean=1, edit=1)


def tiny(session: Session) -> Iterator[Row]:
    """A crate of one tiny file"""
    workload = workloads.tiny()
    for peer in (session.project(CMake, workload), session.project(CcHipcc, workload)):
        yield from clean_and_edit(session.project(HipBuild, workload), peer, clean=1, edit=1)


def tiny_precompiled(session: Session) -> Iterator[Row]:
    """The same crate with `precompile` of HIP's header"""
    workload = workloads.tiny()
    precompiled = dataclasses.replace(workload, precompile="hip/hip_runtime.h")
    ours, peer = session.project(HipBuild, precompiled, tag="pch"), session.project(CMake, workload)
    yield from clean_and_edit(ours, peer, clean=1, edit=1)
    forced = session.project(HipBuild, precompiled, tag="forced")
    forced.env["HIP_BUILD_FORCE_PCH"] = "1"
    for row in clean_and_edit(forced, ours):
        yield dataclasses.replace(row, measurement=f"with HIP_BUILD_FORCE_PCH: {row.measurement}", against="without")


def nvidia(session: Session) -> Iterator[Row]:
    """The corpus on NVIDIA (sm_80, sm_90), against cc's parallel CUDA mode"""
    ours = session.project(HipBuild, toolchain=session.nvidia, tag="nvidia")
    yield from clean_and_edit(ours, session.project(CcCuda, toolchain=session.nvidia), clean=1, edit=5)


def first_build(session: Session) -> Iterator[Row]:
    """A crate of one tiny file from nothing, Rust dependencies included"""
    ours, peer = session.project(HipBuild, workloads.tiny()), session.project(CcHipcc, workloads.tiny())
    # Cargo compiles a path dependency incrementally, which is slower, but not one from git or a registry.
    forms: list[tuple[str, str, dict[str, str]]] = [
        ("release", "release", {}),
        ("dev", "dev", {}),
        ("dev, not incremental", "dev", {"CARGO_INCREMENTAL": "0"}),
    ]
    for label, profile, variables in forms:
        samplers = (partial(side.sample_first_build, profile, variables) for side in (ours, peer))
        our_time, peer_time = in_turns(*samplers, turns=7)
        yield growth(f"first build, {label}", our_time, peer.label, peer_time, 2)


def dependencies(session: Session) -> Iterator[Row]:
    """What the build dependency itself costs, in an empty target folder"""

    def cost(name: str, dependency: str) -> tuple[float, int]:
        folder = session.scratch / name
        write_crate(folder, dependency, "fn main() {}\n")
        env = session.amd.env | {"CARGO_TARGET_DIR": str(folder / "target")}
        tree = run(["cargo", "tree", "--edges=normal,build", "--prefix=none"], folder, env)
        crates = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}

        def cold_build() -> float:
            shutil.rmtree(folder / "target", ignore_errors=True)
            return seconds(lambda: run(["cargo", "build", "--release"], folder, env))

        return median_of(cold_build), len(crates)

    our_time, our_crates = cost("cold_hip_build", HIP_BUILD)
    cc_time, cc_crates = cost("cold_cc", CC)
    yield faster("cold build", our_time, "cc", cc_time)
    yield Row("crates compiled, itself included", our_crates, "crates", "cc", cc_crates)


# In the order in which they run: machine code is compared before any edit forces a peer's relink.
SCENARIOS: dict[str, Callable[[Session], Iterator[Row]]] = {
    "ops": ops,
    "heavy": heavy,
    "two-archs": ggml_for_two_archs,
    "whole-ggml": whole_ggml,
    "ggml-results": ggml_results,
    "instructions": machine_code,
    "cmake": against_cmake,
    "incremental": incremental,
    "bindings": bindings,
    "cc": against_cc,
    "shared-cache": shared_cache,
    "pack": pack,
    "group-price": group_price,
    "rocprim": rocprim,
    "tiny": tiny,
    "tiny-pch": tiny_precompiled,
    "nvidia": nvidia,
    "first-build": first_build,
    "dependencies": dependencies,
    "simulator": simulator,
    "scale": scale,
    "scale-cmake": scale_against_cmake,
}
ONLY_WHEN_NAMED = {"scale-cmake", "whole-ggml"}
