"""The benchmark's one table."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

_COLUMNS = ("Measure", "Goal", "Figure", "Against", "Ratio", "Met")


@dataclass(frozen=True)
class Row:
    measure: str
    figure: float
    _: KW_ONLY
    unit: str = "s"
    # What the figure is compared with, and that one's figure.
    against: tuple[str, float] | None = None
    # The most that the ratio may be; or the figure, where there is nothing to compare it with.
    goal: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.figure / self.against[1] if self.against else None

    @property
    def is_met(self) -> bool | None:
        judged = self.figure if self.ratio is None else self.ratio
        return None if self.goal is None else judged <= self.goal


def table(rows: Sequence[Row], failed: Sequence[str], hardware: str) -> str:
    """`failed` are the measures that gave no figure."""
    body = [*map(_cells, rows), *([name, "", "**failed**", "", "", ""] for name in failed)]
    lines = [f"| {' | '.join(cells)} |" for cells in body]
    head = [f"| {' | '.join(_COLUMNS)} |", "|---" * len(_COLUMNS) + "|"]
    return "\n".join([*head, *lines, "", hardware])


def _cells(row: Row) -> list[str]:
    return [
        row.measure,
        "" if row.goal is None else f"at most {row.goal:g} {'times' if row.against else row.unit}",
        _amount(row.figure, row.unit),
        f"{row.against[0]}: {_amount(row.against[1], row.unit)}" if row.against else "",
        "" if row.ratio is None else f"{row.ratio:.2f}",
        {True: "yes", False: "**no**", None: ""}[row.is_met],
    ]


def _amount(value: float, unit: str) -> str:
    return f"{value:.{2 if value < 10 else 1}f} {unit}"
