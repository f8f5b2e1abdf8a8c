"""Running commands and timing them."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# A measurement is repeated until it has this many samples or has taken this long.
MAX_SAMPLES = 5
REPEAT_SECONDS = 8.0
TURNS = 3


class BenchError(Exception):
    """The benchmark cannot go on; the message says why."""


def run(command: Sequence[str | Path], cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """The command's standard output."""
    try:
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise BenchError(f"`{command[0]}` is not installed") from error
    if done.returncode != 0:
        line = " ".join(map(str, command))
        raise BenchError(f"`{line}` failed in {cwd or Path.cwd()}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_of(sample: Callable[[], float]) -> float:
    """The median of several samples of something short, or one sample of something long."""
    samples: list[float] = []
    start = time.perf_counter()
    while len(samples) < MAX_SAMPLES and time.perf_counter() - start < REPEAT_SECONDS:
        samples.append(sample())
    return statistics.median(samples)


def in_turns(*samplers: Callable[[], float], turns: int = TURNS) -> list[float]:
    """The median of each. Taking turns spreads any drift in the machine's speed over all sides."""
    rounds = [[sample() for sample in samplers] for _ in range(turns)]
    return [statistics.median(samples) for samples in zip(*rounds)]
