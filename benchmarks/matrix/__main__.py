"""Runs the rows of docs/reference/matrix.md that lack a saved result, and writes its tables."""

import argparse
import sys
from fnmatch import fnmatch

from benchmarks.matrix import saved
from benchmarks.matrix.measure import measure
from benchmarks.matrix.page import PAGE, with_tables
from benchmarks.matrix.rows import ROWS, Row
from harness.conda.lock import Unsolvable
from harness.core.errors import HarnessError, unknown


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.matrix", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", metavar="ROW", help="run these instead, as in ucx-1.16 or 'ucx-*'"
    )
    parser.add_argument("--tables-only", action="store_true", help="run nothing")
    options = parser.parse_args()
    try:
        rows = [] if options.tables_only else _chosen(options.patterns)
    except HarnessError as error:
        parser.error(str(error))
    failed = [row.name for row in rows if not _run(row)]
    PAGE.write_text(with_tables(PAGE.read_text()))
    if failed:
        print(f"no new result for {', '.join(failed)}", file=sys.stderr)
    return 3 if failed else 0


def _chosen(patterns: list[str]) -> list[Row]:
    if not patterns:
        return [row for row in ROWS if not saved.is_whole(row)]
    for pattern in patterns:
        if not any(fnmatch(row.name, pattern) for row in ROWS):
            raise unknown("row", pattern, [row.name for row in ROWS])
    return [row for row in ROWS if any(fnmatch(row.name, pattern) for pattern in patterns)]


def _run(row: Row) -> bool:
    print(f"== {row.name}", flush=True)
    try:
        saved.save(row, measure(row))
    except Unsolvable as error:
        saved.save(row, error.cause)
    except HarnessError as error:
        print(f"error: {error}", file=sys.stderr)
        return False
    return True


if __name__ == "__main__":
    sys.exit(main())
