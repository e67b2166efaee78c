"""Writes the tables into docs/reference/matrix.md, each between its two markers."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from benchmarks.matrix import saved
from benchmarks.matrix.rows import TABLES, Row, Table
from harness.results.document import ResultsFile
from harness.results.result import Status
from harness.scenario import catalogue

PAGE = Path(__file__).parents[2] / "docs/reference/matrix.md"

_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_LABELS = {"python": "Python", "openmpi": "Open MPI", "ucx": "UCX", "mpich": "MPICH"}
# The solver's words for a release that is not in the index at all.
_NO_SUCH_RELEASE = "because of: No candidates were found"
_catalogue = cache(catalogue.built_in)


def with_tables(page: str) -> str:
    return _MARKED.sub(lambda match: match[1] + _table(TABLES[match[2]]) + match[3], page)


def _table(table: Table) -> str:
    columns = list(dict.fromkeys(column for row in table.rows for column in row.columns))
    header = [*(_LABELS.get(name, name) for name in table.versions), *map(_heading, columns)]
    lines = [_line(header), _line("---" for _ in header)]
    absent: dict[str, list[str]] = {}
    for row in table.rows:
        found = saved.load(row)
        if isinstance(found, ResultsFile):
            versions = [found.target.versions.get(name, "none") for name in table.versions]
            lines.append(_line([*versions, *_verdicts(found, columns)]))
        else:
            absent.setdefault(_why_absent(found), []).append(_release(row))
    lines += [f"\n{why}: {', '.join(names)}." for why, names in absent.items()]
    return "\n".join(lines) + "\n"


def _heading(column: str) -> str:
    is_stand_in = any(one.scenario.id == column and one.scenario.stand_in for one in _catalogue())
    return f"`{column}` (stand-in)" if is_stand_in else f"`{column}`"


def _verdicts(results: ResultsFile, columns: list[str]) -> list[str]:
    cells = dict.fromkeys(columns, "")
    for scenario in results.scenarios:
        good = results.status_of(scenario) in (Status.PASS, Status.SKIP)
        cells[scenario.id] = scenario.verdict.value if good else f"**{scenario.verdict.value}**"
    return list(cells.values())


def _why_absent(unsolved: str | None) -> str:
    if unsolved is None:
        return "Not run"
    return "No build in the index" if _NO_SUCH_RELEASE in unsolved else "Built, but do not solve"


def _release(row: Row) -> str:
    return row.name.partition("-")[2]


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
