"""The projects of one run, made when a scenario first needs them."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import ggml
import toolchains
import workloads
from measure import run
from projects import REPOSITORY, Project
from toolchains import Toolchain
from workloads import Workload

P = TypeVar("P", bound=Project)


@dataclass(frozen=True)
class Options:
    """What the command line chose."""

    toolchain: str
    toolchains: Path
    kernel_files: int
    large_kernel_files: int
    work: Path


class Session:
    """Only the Rust dependencies in its work folder outlive a run."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.corpus = workloads.corpus(options.kernel_files)
        self.large_corpus = workloads.corpus(options.large_kernel_files)
        self.scratch = options.work / "projects"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        self.projects: dict[str, Project] = {}

    @cached_property
    def amd(self) -> Toolchain:
        return toolchains.amd(self.options.toolchain, self.options.toolchains)

    @cached_property
    def nvidia(self) -> Toolchain:
        return toolchains.nvidia(self.options.toolchains)

    @cached_property
    def ggml(self) -> Path:
        return ggml.download(self.scratch / "download")

    def project(
        self, kind: type[P], workload: Workload | None = None, toolchain: Toolchain | None = None, tag: str = ""
    ) -> P:
        """By default, the corpus on the chosen AMD toolchain. A tag asks for a copy of its own."""
        workload = workload or self.corpus
        name = "_".join(filter(None, [kind.__name__.lower(), workload.name, tag]))
        if name not in self.projects:
            self.projects[name] = kind(self.scratch / name, workload, toolchain or self.amd)
        project = self.projects[name]
        assert isinstance(project, kind)
        return project

    @cached_property
    def cargo_hip(self) -> Path:
        messages = run(["cargo", "build", "--package=cargo-hip", "--message-format=json"], REPOSITORY)
        return next(Path(m["executable"]) for m in map(json.loads, messages.splitlines()) if m.get("executable"))
