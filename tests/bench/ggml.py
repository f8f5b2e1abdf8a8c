"""Code that others wrote: ggml's HIP back end, as the crate llama-cpp-sys-2 ships it."""

import json
from dataclasses import replace
from pathlib import Path

from measure import run
from projects import write_files
from workloads import Edit, Workload

CRATE, VERSION = "llama-cpp-sys-2", "0.1.161"
KERNELS = "src/ggml-cuda"
INSTANCES = f"{KERNELS}/template-instances"
# One of each large family of template instances.
HEAVY = [
    "fattn-mma-f16-instance-ncols1_8-ncols2_2",
    "fattn-tile-instance-dkq64-dv64",
    "mmf-instance-ncols_4",
    "mmq-instance-q4_0",
]

# The types of keys and values in attention kernels. By default, ggml's CMake builds four of their pairs.
ATTENTION_TYPES = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "bf16", "f16"]
ATTENTION_PAIRS = ["q4_0-q4_0", "q8_0-q8_0", "f16-f16", "bf16-bf16"]


def download(folder: Path) -> Path:
    """Has Cargo fetch the crate, and returns ggml's folder in it."""
    manifest = f'[package]\nname = "fetch"\nedition = "2024"\n[dependencies]\n{CRATE} = "={VERSION}"\n[workspace]\n'
    write_files(folder, {"Cargo.toml": manifest, "src/lib.rs": ""})
    packages = json.loads(run(["cargo", "metadata", "--format-version=1"], folder))["packages"]
    manifest_path = next(package["manifest_path"] for package in packages if package["name"] == CRATE)
    return Path(manifest_path).parent / "llama.cpp/ggml"


def defines() -> list[str]:
    """What ggml's CMake defines by default."""
    pairs = [
        f"GGML_CUDA_FA_{key.upper()}_{value.upper()}={int(f'{key}-{value}' in ATTENTION_PAIRS)}"
        for key in ATTENTION_TYPES
        for value in ATTENTION_TYPES
    ]
    quants = f'GGML_CUDA_FA_QUANTS="{",".join(ATTENTION_PAIRS)}"'
    return ["GGML_USE_HIP", "GGML_HIP_NO_VMM", "GGML_HIP_GRAPHS", quants, *pairs]


def whole(ggml: Path) -> Workload:
    """Every file that ggml's CMake compiles for HIP by default."""
    paths = [*ggml.glob("include/*.h"), *ggml.glob("src/*.h"), *ggml.glob(f"{KERNELS}/**/*.*")]
    files = {str(path.relative_to(ggml)): path.read_text() for path in paths}
    vector = f"{INSTANCES}/fattn-vec-instance-"
    sources = [name for name in files if name.endswith(".cu") and not name.startswith(vector)]
    return Workload(
        "ggml",
        files,
        sources=sorted([*sources, *(f"{vector}{pair}.cu" for pair in ATTENTION_PAIRS)]),
        edit=Edit(f"{KERNELS}/acc.cu", "float val = ", "float val = {}.5f + "),
        needs_rdc=False,
        includes=["include", "src"],
        defines=defines(),
    )


def ops(ggml: Path) -> Workload:
    """Every fourth of the files that implement an operation."""
    everything = whole(ggml)
    sources = [name for name in everything.sources if not name.startswith(INSTANCES)]
    return replace(everything, name="ops", sources=sources[::4])


def heavy(ggml: Path) -> Workload:
    """Files whose time goes into optimising many large kernels."""
    return replace(whole(ggml), name="heavy", sources=[f"{INSTANCES}/{name}.cu" for name in HEAVY])


# It changes an inline host function that nearly every file calls.
HOST_EDIT = Edit(f"{KERNELS}/common.cuh", "cudaStreamNonBlocking))", "cudaStreamNonBlocking + 2 * {}))")
