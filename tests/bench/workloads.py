"""The HIP sources that the benchmark builds."""

from dataclasses import dataclass
from pathlib import Path

TEMPLATES = Path(__file__).parent / "sources"

# Every source holds this line, so that an edit can change the code that it compiles to.
EDITED_LINE = "constexpr float kBias = "


@dataclass(frozen=True)
class Workload:
    """A HIP library, as paths and their text."""

    name: str
    files: dict[str, str]
    # The kernel file that "one file edited" changes.
    edited: str
    # Peers pay for relocatable device code only where the sources need it.
    needs_rdc: bool
    # The header that hip-build is told to precompile.
    precompile: str | None = None

    @property
    def sources(self) -> list[str]:
        return sorted(path for path in self.files if path.endswith(".hip"))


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
    return Workload(f"corpus{kernel_files}", files, "kernels/gemm000.hip", needs_rdc=True)


def rocprim() -> Workload:
    """Three files whose time goes into rocPRIM's templates."""
    files = {f"kernels/{name}.hip": template(f"rocprim/{name}.hip") for name in ("sort", "scan", "reduce")}
    files["include/primitives.h"] = template("rocprim/primitives.h")
    return Workload("rocprim", files, "kernels/sort.hip", needs_rdc=False, precompile="include/primitives.h")


def tiny() -> Workload:
    """One small file, where there is nothing to share or to spread."""
    return Workload("tiny", {"kernels/saxpy.hip": template("saxpy.hip")}, "kernels/saxpy.hip", needs_rdc=False)
