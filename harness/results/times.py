"""How long each scenario takes, in tenths of a second, for balancing shards.

As a program, it renews the built-in scenarios' times from the results files that it is given.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from harness.results.document import ScenarioEntry
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from harness.scenario.declaration import Scenario
from harness.scenario.devices import REFERENCE, reference_for
from harness.scenario.sharding import corrected, cost_of

SHIPPED = Path(__file__).with_suffix(".json")


def costs_of(
    scenarios: Sequence[Scenario], earlier: Path | None = None, *, is_gate: bool = False
) -> dict[str, int]:
    """By the `earlier` results, or else the shipped times, or else the declarations."""
    if is_gate:  # it runs one case of each
        costs = {one.id: 1 for one in scenarios}
    else:
        costs = corrected({one.id: cost_of(one) for one in scenarios}, _shipped())
    return corrected(costs, times_in(earlier)) if earlier else costs


def may_be_skipped(scenario: Scenario, earlier: Path | None = None) -> bool:
    """It needs what most targets and hosts lack, and no results say whether this one does."""
    return not earlier and reference_for(scenario.needs, gpus_of(scenario)) != REFERENCE


def times_in(file: Path) -> dict[str, int]:
    """A scenario that was skipped took 0, as it will again on that target."""
    from harness.results.reading import read_results  # not before: it imports pydantic

    return {entry.id: _time_of(entry) for entry in read_results(file).scenarios}


def renewed(files: Sequence[Path]) -> dict[str, int]:
    """A built-in scenario that ran in none of them keeps the time that it has."""
    times = _shipped()
    for file in files:
        times |= {name: took for name, took in times_in(file).items() if took}
    ids = sorted(entry.scenario.id for entry in catalogue.built_in())
    return {name: times[name] for name in ids if name in times}


def _shipped() -> dict[str, int]:
    return dict(json.loads(SHIPPED.read_text()))


def _time_of(entry: ScenarioEntry) -> int:
    """Of one run of each case, however often they were repeated."""
    seconds = defaultdict(list)
    for run in entry.runs:
        seconds[run.case].append(run.seconds)
    return round(10 * sum(map(median, seconds.values())))


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit("Name the results: make times RESULTS=FILE")
    SHIPPED.write_text(json.dumps(renewed([*map(Path, sys.argv[1:])]), indent=0) + "\n")
