"""The simulated GPU's speed and memory."""

import json
import os
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from measure import MAX_SAMPLES, run
from projects import JOBS, REPOSITORY, write_crate, write_files
from results import Row, faster
from session import Session
from workloads import template

FILLED_MIB = 1024


class Sample(NamedTuple):
    gpu_seconds: float
    cpu_seconds: float
    peak_mib: float


def simulator(session: Session) -> Iterator[Row]:
    """The example's pricing on the simulated GPU"""
    folder = session.scratch / "simulated"
    example = json.dumps(str(REPOSITORY / "example-project"))
    write_crate(folder, f"[dependencies]\nexample-project = {{ path = {example} }}", "fn main() {}\n")
    write_files(folder, {"src/main.rs": template("simulated.rs.in")})
    target = session.options.work / "simulated"
    env = session.amd.env | {"CARGO_TARGET_DIR": str(target), "HIP_ARCHS": ",".join(session.amd.archs)}
    run(["cargo", "build", "--release"], folder, env)

    def sample(arch: str, cores: int = JOBS, filled_mib: int = 0) -> Sample:
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
        command = ["taskset", "-c", allowed, str(session.cargo_hip), "simulate", arch]
        gpu, cpu, peak_kib = run([*command, target / "release/simulated", str(filled_mib)], folder, env).split()
        return Sample(float(gpu), float(cpu), int(peak_kib) / 1024)

    def median(arch: str, cores: int = JOBS) -> Sample:
        samples = [sample(arch, cores) for _ in range(MAX_SAMPLES)]
        return Sample._make(statistics.median(column) for column in zip(*samples))

    on = {arch: median(arch) for arch in session.amd.archs}
    for arch, figures in on.items():
        yield faster(f"pricing on {arch}", figures.gpu_seconds, "native code on one core", figures.cpu_seconds)
    arch = session.amd.archs[0]
    yield faster(f"the same on {arch}, {JOBS} cores", on[arch].gpu_seconds, "one core", median(arch, 1).gpu_seconds)
    yield Row("peak memory, the runtime's included", on[arch].peak_mib, "MiB")
    more = sample(arch, filled_mib=FILLED_MIB).peak_mib - on[arch].peak_mib
    ratio = more / FILLED_MIB
    yield Row("more after filling a buffer", more, "MiB", "its size", FILLED_MIB, ratio, "≤ 1.1×", ratio <= 1.1)
