#!/usr/bin/env python3
"""Compares `cargo hip inspect` with roc-obj-ls on Debian's rocRAND and rocSPARSE.

It needs apt, roc-obj-ls and 1.5 GiB of disk, so CI does not run it.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

sys.dont_write_bytecode = True

from measure import BenchError, median_of, run, seconds

REPOSITORY = Path(__file__).resolve().parents[2]
PACKAGES = ("librocrand1", "librocsparse0")
MIB = 1 << 20
MOST_HEAP_MIB = 100

# `--entries` is the listing that roc-obj-ls gives. The others also read every code object's kernels.
FORMS: Sequence[Sequence[str]] = (["--entries"], [], ["--json"])


class Entry(NamedTuple):
    bundle: int
    id: str
    offset: int
    size: int


def library_of(package: str, work: Path) -> Path:
    folder = work / package
    if not (folder / "unpacked").exists():
        folder.mkdir(parents=True, exist_ok=True)
        run(["apt-get", "download", package], cwd=folder)
        run(["dpkg-deb", "--extract", max(folder.glob("*.deb")), "partial"], cwd=folder)
        (folder / "partial").rename(folder / "unpacked")
    return next(path for path in (folder / "unpacked").rglob("lib*.so.*") if not path.is_symlink())


def peer_entries(library: Path) -> list[Entry]:
    rows = re.findall(r"^(\d+)\s+(\S+)\s.*#offset=(\d+)&size=(\d+)$", run(["roc-obj-ls", library]), re.MULTILINE)
    return sorted(Entry(int(bundle) - 1, name, int(offset), int(size)) for bundle, name, offset, size in rows)


def own_entries(inspect: Sequence[str | Path]) -> list[Entry]:
    return sorted(
        Entry(bundle["index"], entry["id"], entry["offset"], entry["size"])
        for bundle in json.loads(run([*inspect, "--json"]))["bundles"]
        for entry in bundle["entries"] + bundle["other_entries"]
    )


def succeeds(command: Sequence[str | Path], data_limit: int = resource.RLIM_INFINITY) -> bool:
    def set_limits() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (data_limit, data_limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    quiet = subprocess.DEVNULL
    return subprocess.run(command, stdout=quiet, stderr=quiet, preexec_fn=set_limits, check=False).returncode == 0


def heap_mib(command: Sequence[str | Path]) -> int:
    """The least limit on writable memory under which it succeeds. A file mapped for reading does not count."""
    too_little, enough = 0, 1
    while not succeeds(command, enough * MIB):
        too_little, enough = enough, 2 * enough
        if enough > 64 * 1024:
            raise BenchError(f"{command} fails whatever the limit")
    while enough - too_little > 1:
        middle = (too_little + enough) // 2
        too_little, enough = (too_little, middle) if succeeds(command, middle * MIB) else (middle, enough)
    return enough


def warm_seconds(command: Sequence[str | Path]) -> float:
    if not succeeds(command):
        raise BenchError(f"{command} failed")
    return median_of(lambda: seconds(lambda: succeeds(command)))


def compare(library: Path, cargo_hip: Path) -> bool:
    """Prints one library's rows, and tells whether it meets the goals."""
    inspect: list[str | Path] = [cargo_hip, "inspect", library]
    expected = peer_entries(library)
    if not expected or own_entries(inspect) != expected:
        raise BenchError(f"inspect and roc-obj-ls disagree on {library}")
    peer = warm_seconds(["roc-obj-ls", library])
    name = f"{library.name}, {library.stat().st_size / MIB:.0f} MiB, {len(expected)} equal entries"
    print(f"| {name} | `roc-obj-ls` | {peer:.3f} s | 1 | |")
    figures = [(warm_seconds([*inspect, *form]), heap_mib([*inspect, *form])) for form in FORMS]
    for form, (time, heap) in zip(FORMS, figures):
        print(f"| | `{' '.join(['inspect', *form])}` | {time:.3f} s | {time / peer:.2f} | {heap} MiB |")
    return figures[0][0] <= peer and all(heap < MOST_HEAP_MIB for _, heap in figures)


def release_build() -> Path:
    command = ["cargo", "build", "--release", "--package=cargo-hip", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, run(command, cwd=REPOSITORY).splitlines())
    return Path(next(message["executable"] for message in messages if message.get("executable")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    work = REPOSITORY / "target/bench/libraries"
    parser.add_argument("--work", type=Path, default=work, metavar="DIR", help="where to unpack the libraries")
    parser.add_argument("--cargo-hip", type=Path, metavar="FILE", help="default: a release build of the checkout")
    arguments = parser.parse_args()
    try:
        cargo_hip = arguments.cargo_hip or release_build()
        libraries = [library_of(package, arguments.work) for package in PACKAGES]
        print("| Library | Command | Time | Ratio | Heap at most |\n|---|---|---|---|---|")
        verdicts = [compare(library, cargo_hip) for library in libraries]
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
