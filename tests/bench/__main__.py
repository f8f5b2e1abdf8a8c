"""Times hip-build beside its peers, prints Markdown tables and saves the figures as JSON."""

import argparse
import dataclasses
import json
import platform
import sys
import time
from pathlib import Path

import toolchains
from measure import BenchError, run
from projects import JOBS, REPOSITORY
from results import HEADER, Row
from scenarios import ONLY_WHEN_NAMED, SCENARIOS
from session import Options, Session


def positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive number")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:14}{scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog=f"scenarios (default: all but {', '.join(sorted(ONLY_WHEN_NAMED))}):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    work = REPOSITORY / "target/bench"
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO")
    parser.add_argument("--toolchain", choices=toolchains.AMD_NAMES, default="rocm6", help="default: rocm6")
    parser.add_argument("--toolchains", type=Path, required=True, metavar="DIR", help="where they are installed")
    parser.add_argument("--files", type=positive, default=24, metavar="N", help="kernel files in the corpus (24)")
    parser.add_argument("--large-files", type=positive, metavar="N", help="in the large corpus (ten times as many)")
    parser.add_argument("--json", type=Path, default=work / "results.json", metavar="FILE", help="for the figures")
    parser.set_defaults(work=work)
    arguments = parser.parse_args()
    for name in arguments.scenarios:
        if name not in SCENARIOS:
            parser.error(f"no scenario is called `{name}`; there are {', '.join(SCENARIOS)}")
    return arguments


def describe_machine(session: Session) -> dict[str, str]:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return {
        "Processor": f"{models[0].partition(': ')[2] if models else platform.machine()}, {JOBS} cores",
        "Compiler": session.amd.version,
        "Archs": ", ".join(session.amd.archs),
        "Rust": run(["rustc", "--version"]).strip(),
        "Kernel files": f"{session.options.kernel_files}, and {session.options.large_kernel_files} in the large corpus",
    }


def run_scenario(name: str, session: Session) -> tuple[list[Row], str | None]:
    """Prints each row as it is measured. A failure costs only the rest of this scenario."""
    print(f"\n### {SCENARIOS[name].__doc__}\n\n{HEADER}", flush=True)
    rows: list[Row] = []
    try:
        for row in SCENARIOS[name](session):
            print(row.markdown(), flush=True)
            rows.append(row)
    except BenchError as error:
        print(f"error: {name}: {error}", file=sys.stderr, flush=True)
        return rows, str(error)
    return rows, None


def main() -> int:
    arguments = parse_arguments()
    large_files = arguments.large_files or 10 * arguments.files
    folder = arguments.toolchains.resolve()
    session = Session(Options(arguments.toolchain, folder, arguments.files, large_files, arguments.work))
    chosen = set(arguments.scenarios) or SCENARIOS.keys() - ONLY_WHEN_NAMED

    machine = describe_machine(session)
    for key, value in machine.items():
        print(f"- {key}: {value}")
    results: dict[str, object] = {}
    failed = False
    for name in filter(chosen.__contains__, SCENARIOS):
        start = time.perf_counter()
        rows, error = run_scenario(name, session)
        failed |= error is not None
        taken = time.perf_counter() - start
        results[name] = {"rows": [dataclasses.asdict(row) for row in rows], "error": error, "seconds": taken}
        arguments.json.write_text(json.dumps({"machine": machine, "scenarios": results}, indent=2) + "\n")
    print(f"\nThe figures are in {arguments.json}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError) as failure:
        sys.exit(f"error: {failure}")
