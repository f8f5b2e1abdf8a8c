"""The HIP sources that the benchmark builds."""

from dataclasses import dataclass, field
from pathlib import Path

TEMPLATES = Path(__file__).parent / "sources"


@dataclass(frozen=True)
class Edit:
    """A change of one file, which changes the code that it compiles to."""

    path: str
    old: str
    # It has `{}` for a number.
    new: str


def bias_edit(path: str) -> Edit:
    """Each of our own sources has this constant."""
    return Edit(path, "constexpr float kBias = ", "constexpr float kBias = {}.5f + ")


@dataclass(frozen=True)
class Workload:
    """A HIP library, as paths and their text."""

    name: str
    files: dict[str, str]
    sources: list[str]
    # What "one file edited" does.
    edit: Edit
    # Peers pay for relocatable device code only where the sources need it.
    needs_rdc: bool
    # The header that hip-build is told to precompile.
    precompile: str | None = None
    includes: list[str] = field(default_factory=lambda: ["include"])
    # `NAME` or `NAME=value`.
    defines: list[str] = field(default_factory=list)


def hip_files(files: dict[str, str]) -> list[str]:
    return sorted(path for path in files if path.endswith(".hip"))


def template(name: str) -> str:
    return (TEMPLATES / name).read_text()


def corpus(kernel_files: int) -> Workload:
    """Kernel templates that call into four files of device functions.

    Every eighth kernel file updates one device variable, so those must share a code object.
    """
    files = {"include/corpus.h": template("corpus/corpus.h")}
    for name in ("activation", "reduce", "random", "state"):
        files[f"device/{name}.hip"] = template(f"corpus/{name}.hip")
    for index in range(kernel_files):
        kind = ("gemm", "norm", "noise")[index % 3]
        name = f"{kind}{index:03}"
        overflow = "if (isinf(c[threadIdx.x])) count_overflow();" if index % 8 == 7 else ""
        files[f"kernels/{name}.hip"] = (
            template("corpus/kernel.hip.in")
            .replace("@KERNEL@", template(f"corpus/{kind}.in"))
            .replace("@NAME@", name)
            .replace("@INDEX@", str(index))
            .replace("@OVERFLOW@", overflow)
        )
    return Workload(f"corpus{kernel_files}", files, hip_files(files), bias_edit("kernels/gemm000.hip"), needs_rdc=True)


def rocprim() -> Workload:
    """Three files whose time goes into rocPRIM's templates."""
    files = {f"kernels/{name}.hip": template(f"rocprim/{name}.hip") for name in ("sort", "scan", "reduce")}
    files["include/primitives.h"] = template("rocprim/primitives.h")
    edit = bias_edit("kernels/sort.hip")
    return Workload("rocprim", files, hip_files(files), edit, needs_rdc=False, precompile="include/primitives.h")


def tiny() -> Workload:
    """One small file, where there is nothing to share or to spread."""
    path = "kernels/saxpy.hip"
    return Workload("tiny", {path: template("saxpy.hip")}, [path], bias_edit(path), needs_rdc=False, includes=[])


def over_helpers(name: str, kernel_files: int, helpers: dict[str, str]) -> Workload:
    """Small kernel files that all call `helper0`, which the first of `helpers` defines."""
    kernel = "__device__ float helper0(int);\n__global__ void kernel{}(float* p, int i) {{ *p = helper0(i); }}"
    texts = helpers | {f"kernel{index:02}": kernel.format(index) for index in range(kernel_files)}
    start = "#include <hip/hip_runtime.h>\nconstexpr float kBias = 1;\n"
    files = {f"kernels/{stem}.hip": f"{start}{text}\n" for stem, text in texts.items()}
    return Workload(name, files, hip_files(files), bias_edit(next(iter(files))), needs_rdc=True, includes=[])


def chain(length: int) -> Workload:
    """Every kernel file needs every helper file."""
    helpers = {}
    for index in range(length):
        rest = f"helper{index + 1}(i * i + {index})" if index + 1 < length else "i"
        helpers[f"helper{index:02}"] = (
            f"__device__ float helper{index + 1}(int);\n"
            f"__noinline__ __device__ float helper{index}(int i) {{ return {rest} + kBias * i; }}"
        )
    return over_helpers("chain", length, helpers)


def table(kernel_files: int) -> Workload:
    """Every kernel file reads one constant table of 1 MiB."""
    values = ",".join(str(index * 2654435761 % 99991) for index in range(1 << 18))
    text = f"static const int table[] = {{{values}}};\n__device__ float helper0(int i) {{ return table[i] + kBias; }}"
    return over_helpers("table", kernel_files, {"table": text})
