"""Checks what ggml's kernels compute, as hip-build has built them."""

from collections.abc import Iterator
from dataclasses import replace

import ggml
import toolchains
from measure import run
from projects import CC, HIP_BUILD, HipBuild, write_crate, write_files
from results import Row
from session import Session
from workloads import template

ARCH = "gfx1100"
OPERATIONS = ["acc", "argmax", "diag", "getrows", "norm", "pad", "softmax", "tri"]
# The normalised mean squared error that ggml's own tests allow.
TOLERANCE = 1e-7
MAIN = 'unsafe extern "C" {\n    safe fn compare_back_ends();\n}\n\nfn main() {\n    compare_back_ends();\n}\n'


def ggml_results(session: Session) -> Iterator[Row]:
    """Some of ggml's operations on a simulated gfx1100, against its CPU back end"""
    sources = [f"{ggml.KERNELS}/{name}.cu" for name in ["ggml-cuda", *OPERATIONS]]
    workload = replace(ggml.whole(session.ggml), name="results", sources=sources)
    project = session.project(HipBuild, workload, toolchains.with_hipblas(session.options.toolchains, [ARCH]))
    folder = project.folder
    paths = [*session.ggml.glob("src/*.c*"), *session.ggml.glob("src/ggml-cpu/**/*.*")]
    write_files(folder, {str(path.relative_to(session.ggml)): path.read_text() for path in paths})
    script = (folder / "build.rs").read_text().removesuffix("}\n") + template("ggml_results.rs.in") + "}\n"
    write_crate(folder, f"{HIP_BUILD}\n{CC}", script)
    version = f'#define GGML_VERSION "{ggml.VERSION}"\n#define GGML_COMMIT ""\n'
    driver = template("ggml_results.cpp")
    write_files(folder, {"src/main.rs": MAIN, "src/ggml-version.h": version, "src/ggml_results.cpp": driver})
    project.build()

    # Both features call into files that are not built here.
    env = project.env | {"GGML_CUDA_DISABLE_FUSION": "1", "GGML_CUDA_DISABLE_GRAPHS": "1"}
    printed = run([session.cargo_hip, "hip", "simulate", ARCH, project.program], folder, env)
    for name, error in map(str.split, printed.splitlines()):
        share = float(error) / TOLERANCE
        yield Row(f"{name}: error, as a share of ggml's tolerance", share, "×", target="≤ 1", met=share <= 1)
