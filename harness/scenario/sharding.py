"""Splits work between machines that never talk to one another, so by what all of them know."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import TypeVar

from harness.core.errors import InputError
from harness.scenario.cases import CONTROL, FAULT, Case, conditions_of, needs_of, remedies
from harness.scenario.conditions import launch_of, patience
from harness.scenario.declaration import Scenario

MOST_SHARDS = 1000
# Roughly, in tenths of a second. Whole numbers add up alike on every machine.
_CONTAINER, _MPI, _IMPORT_TORCH = 3, 7, 30

_Key = TypeVar("_Key", str, tuple[str, str])


@dataclass(frozen=True)
class Shard:
    index: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def share(self, costs: Mapping[_Key, int], last: Container[_Key] = ()) -> set[_Key]:
        """The dearest first, each to the shard that has least so far.

        Those that may be skipped come `last`, so that the shards are even without them too.
        """
        loads = [0] * self.count
        mine = set()
        for key in sorted(costs, key=lambda key: (key in last, -costs[key], key)):
            lightest = loads.index(min(loads))
            loads[lightest] += costs[key]
            if lightest == self.index - 1:
                mine.add(key)
        return mine


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
        way_out = f"Write I/N, with I from 1 to N and N at most {MOST_SHARDS}, as in --shard 1/4."
        raise InputError(f"--shard {text!r} is not valid", way_out)
    return Shard(int(match[1]), int(match[2]))


def corrected(guesses: Mapping[str, int], measured: Mapping[str, int]) -> dict[str, int]:
    """The measured costs. The others are scaled by how far off the guesses of those were."""
    ran = [name for name in guesses if measured.get(name)]
    took, guessed = (sum(costs[name] for name in ran) or 1 for costs in (measured, guesses))
    return {
        name: max(measured.get(name, guess * took // guessed), 1) for name, guess in guesses.items()
    }


def cost_of(scenario: Scenario) -> int:
    """A guess, if it reproduces. Most of a run is starting its libraries, or waiting out a hang."""
    return sum(_cost_of_case(scenario, case) for case in (CONTROL, FAULT, *remedies(scenario)))


def _cost_of_case(scenario: Scenario, case: Case) -> int:
    conditions, needs = conditions_of(scenario, case), needs_of(scenario)
    launcher = launch_of(conditions).launcher or scenario.workload.launcher
    imports = ("torch" in needs) + (launcher == "torchrun")
    waiting = round(10 * (patience(conditions) or 0))
    of_a_node = _CONTAINER + _MPI * (launcher == "mpirun") + _IMPORT_TORCH * imports
    return of_a_node * scenario.workload.nodes + waiting
