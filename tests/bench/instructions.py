"""Compares the machine code in two linked files, function by function."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import BenchError, run
from toolchains import Toolchain

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
LABEL = re.compile(r"[0-9a-f]+ <(.+)>:")
PADDING = ("s_nop", "s_code_end", "v_illegal", "...")

# For each arch and function, the opcodes of every copy of it: link groups may hold several.
Functions = dict[tuple[str, str], list[list[str]]]


@dataclass(frozen=True)
class Comparison:
    """Counts are over the reference's functions, once for each arch."""

    functions: int
    same_order: int
    # The same opcodes, as often, in any order.
    same_opcodes: int
    size_ratio: float


def code_objects(section: bytes) -> Iterator[tuple[str, bytes]]:
    """The arch and the image of each entry of each bundle."""
    start = 0
    while start < len(section):
        if not section.startswith(MAGIC, start):
            raise BenchError(f"no uncompressed bundle begins at byte {start} of .hip_fatbin")
        (count,) = struct.unpack_from("<Q", section, start + len(MAGIC))
        cursor, end = start + len(MAGIC) + 8, start
        for _ in range(count):
            offset, size, length = struct.unpack_from("<QQQ", section, cursor)
            name = section[cursor + 24 : cursor + 24 + length].decode()
            cursor += 24 + length
            end = max(end, start + offset + size)
            if size:
                yield name.split("--")[-1], section[start + offset : start + offset + size]
        start = len(section) - len(section[end:].lstrip(b"\0"))


def opcodes(listing: str) -> dict[str, list[str]]:
    functions: dict[str, list[str]] = {}
    body: list[str] = []
    for line in listing.splitlines():
        if label := LABEL.fullmatch(line):
            body = functions[label[1]] = []
        elif line.startswith(("\t", " ")) and line.strip():
            body.append(line.split()[0])
    for body in functions.values():
        while body and body[-1] in PADDING:
            body.pop()
    return functions


def disassemble(binary: Path, toolchain: Toolchain, scratch: Path) -> tuple[Functions, int]:
    """The file's functions, and the size of all its code objects."""
    section, image = scratch / "section.bin", scratch / "image.co"
    run([toolchain.llvm_tool("llvm-objcopy"), "-Obinary", "--only-section=.hip_fatbin", binary, section])
    functions: Functions = defaultdict(list)
    size = 0
    for arch, code in code_objects(section.read_bytes()):
        image.write_bytes(code)
        size += len(code)
        listing = run([toolchain.llvm_tool("llvm-objdump"), "-d", f"--mcpu={arch}", image])
        for name, body in opcodes(listing).items():
            functions[arch, name].append(body)
    return functions, size


def compare(ours: Path, reference: Path, toolchain: Toolchain, scratch: Path) -> Comparison:
    found, found_size = disassemble(ours, toolchain, scratch)
    wanted, wanted_size = disassemble(reference, toolchain, scratch)
    if not wanted:
        raise BenchError(f"{reference} holds no device function to compare with")
    pairs = [(bodies[0], found[key]) for key, bodies in wanted.items() if key in found]
    return Comparison(
        functions=len(wanted),
        same_order=sum(all(copy == body for copy in copies) for body, copies in pairs),
        same_opcodes=sum(all(sorted(copy) == sorted(body) for copy in copies) for body, copies in pairs),
        size_ratio=found_size / wanted_size,
    )
