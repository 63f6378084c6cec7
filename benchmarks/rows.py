"""A row of the speed table, and how it is printed."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    value: float
    target: float
    unit: str = "x"
    detail: str = ""
    """The figures behind the value, such as both times of a ratio."""
    is_floor: bool = False
    """The value must reach the target, rather than stay within it."""

    @property
    def is_met(self) -> bool:
        return self.value >= self.target if self.is_floor else self.value <= self.target


def report(rows: Iterable[Row]) -> bool:
    """Prints a Markdown table, each row as soon as it is measured. Returns whether every target is met."""
    print(f"| {'Measure':62} | {'Result':>9} | {'Target':>10} | {'':6} | Detail |")
    print(f"|{'-' * 64}|{'-' * 10}:|{'-' * 11}:|{'-' * 8}|---|", flush=True)
    verdicts = []
    for row in rows:
        unit = row.unit if row.unit == "x" else f" {row.unit}"
        value, target = (
            f"{row.value:.{2 if row.value < 10 else 1}f}{unit}",
            f"{'≤≥'[row.is_floor]} {row.target:g}{unit}",
        )
        verdicts.append(row.is_met)
        verdict = "met" if row.is_met else "missed"
        print(f"| {row.measure:62} | {value:>9} | {target:>10} | {verdict:6} | {row.detail} |", flush=True)
    return all(verdicts)
