"""Compares what the kernels in two linked files reserve on the GPU."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measure import BenchError, run
from results import Row

PEER = "plain clang"


class Resources(NamedTuple):
    vgprs: int
    sgprs: int
    lds_bytes: int
    scratch_bytes: int


def kernels_in(cargo_hip: Path, binary: Path) -> dict[str, list[Resources]]:
    """Files can each have a kernel of one name, so a name has a sorted list."""
    found: dict[str, list[Resources]] = defaultdict(list)
    for bundle in json.loads(run([cargo_hip, "hip", "inspect", "--kernels", "--json", binary]))["bundles"]:
        for entry in bundle["entries"]:
            for kernel in entry["kernels"]:
                # With relocatable device code, a file-local kernel's name ends in an ID of its file.
                name = kernel["name"].partition(".")[0]
                found[f"{name} {entry['arch']}"].append(Resources._make(kernel[it] for it in Resources._fields))
    return {name: sorted(copies) for name, copies in found.items()}


def compare(cargo_hip: Path, ours: Path, reference: Path, differences: Path) -> Iterator[Row]:
    """Lists the kernels that differ in the file `differences`."""
    found, wanted = kernels_in(cargo_hip, ours), kernels_in(cargo_hip, reference)
    if not wanted:
        raise BenchError(f"{reference} holds no kernel to compare with")
    total = sum(map(len, wanted.values()))
    pairs = [(name, *pair) for name, copies in wanted.items() for pair in zip(found.get(name, []), copies)]
    different = [f"{name}\n  ours: {our}\n  clang's: {their}\n" for name, our, their in pairs if our != their]
    differences.write_text("".join(different))
    same = len(pairs) - len(different)
    yield Row("kernels that are there", len(pairs), "kernels", PEER, total, target="all", met=len(pairs) == total)
    yield Row("with the same registers, LDS and scratch", same, "kernels", PEER, total, target="all", met=same == total)
