"""The rows of the benchmark's table."""

from dataclasses import dataclass

HEADER = "| Measurement | hip-build | Against | Its figure | Ratio | Target | Met |\n|---|--:|---|--:|--:|---|---|"


@dataclass(frozen=True)
class Row:
    """One figure of ours, and what it is compared with."""

    measurement: str
    value: float
    unit: str
    against: str = ""
    other: float | None = None
    ratio: float | None = None
    target: str = ""
    met: bool | None = None

    def markdown(self) -> str:
        cells = [
            self.measurement,
            quantity(self.value, self.unit),
            self.against,
            "" if self.other is None else quantity(self.other, self.unit),
            "" if self.ratio is None else f"{self.ratio:.2f}×",
            self.target,
            {None: "", True: "yes", False: "**no**"}[self.met],
        ]
        return f"| {' | '.join(cells)} |"


def quantity(value: float, unit: str) -> str:
    digits = {"s": 2 if value < 10 else 1, "MiB": 1, "×": 2}.get(unit, 0)
    return f"{value:.{digits}f} {unit}"


def faster(measurement: str, ours: float, peer: str, theirs: float, at_least: float | None = None) -> Row:
    """Two times, with how many times faster we are."""
    ratio = theirs / ours
    if at_least is None:
        return Row(measurement, ours, "s", peer, theirs, ratio)
    return Row(measurement, ours, "s", peer, theirs, ratio, f"≥ {at_least:g}× faster", ratio >= at_least)


def growth(measurement: str, large: float, base: str, small: float, at_most: float, unit: str = "s") -> Row:
    """Two times or sizes, with how many times greater the first is."""
    ratio = large / small
    return Row(measurement, large, unit, base, small, ratio, f"≤ {at_most:g}× as much", ratio <= at_most)


def below(measurement: str, value: float, unit: str, limit: float) -> Row:
    return Row(measurement, value, unit, target=f"< {limit:g} {unit}", met=value < limit)


def none(measurement: str, count: int, unit: str) -> Row:
    return Row(measurement, count, unit, target="0", met=count == 0)
