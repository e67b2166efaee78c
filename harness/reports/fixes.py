"""Fixes, in the words of a gate's or a diagnosis's report.

A results file has only a change's summary and the names of a scenario's fixes. What else is said
of them comes from the built-in declarations: rendering a file runs none of the user's code.
"""

import re
from collections.abc import Iterator
from functools import cache

from harness.core.limits import ADDABLE_CAPABILITIES
from harness.diagnosis.faults import Fault
from harness.gate.remedies import Remedy, as_change, declared_fixes, describe
from harness.reports.remedies import fixes_of
from harness.reports.report import Item
from harness.results.document import FixEntry
from harness.scenario import catalogue
from harness.scenario.conditions import Conditions
from harness.scenario.remedies import warnings_of

# What the gate may lift from a profile, and no scenario's fix is warned of.
_LIFTED = {
    "an executable /tmp": "programs can be run from /tmp",
    "the runtime's default system-call filter": "calls that its filter denied are allowed",
}


def fix_items(fix: FixEntry) -> Iterator[Item]:
    proof = f"with {fix.summary}, {', '.join(fix.proved_on)} just passed on this target"
    yield Item(f"{proof}, but {fix.inexpressible}" if fix.inexpressible else proof)
    for edit in fix.edits:
        yield Item(f"{edit.where}:" if edit.text else edit.where, None, edit.text, edit.syntax)
    yield from (Item(f"Warning: {warning}") for warning in dict.fromkeys(_warnings(fix)))


def scenario_items(fault: Fault) -> Iterator[Item]:
    """The scenario that reproduces a finding, and its fixes."""
    if not fault.scenario:
        return
    proof = f"`ddp-harness run {fault.scenario}` reproduces this"
    yield Item(proof + (f", and proves the fixes {', '.join(fault.fixes)}" if fault.fixes else ""))
    entry = _built_in().get(fault.scenario)
    # With other fixes it was the user's own, or another release's.
    if entry and tuple(entry.scenario.fixes) == fault.fixes:
        for one in fixes_of(entry):
            words = [f"{one.name}: {one.advice}", *(f"Set {what}." for what in one.settings)]
            example = ["In the scenario's own job:"] if one.code else []
            yield Item(
                " ".join([*words, *one.remarks, *example]), None, "\n".join(one.code), "diff"
            )


def _warnings(fix: FixEntry) -> Iterator[str]:
    parts = _parts(fix.summary)
    for remedy, conditions in _known_changes(fix):
        if _parts(describe(remedy)) <= parts:
            yield from warnings_of(conditions)
    yield from (f"It weakens the container: {_LIFTED[one]}." for one in _LIFTED if one in parts)


def _known_changes(fix: FixEntry) -> Iterator[tuple[Remedy, Conditions]]:
    capabilities = (Conditions(cap_add=[name]) for name in sorted(ADDABLE_CAPABILITIES))
    for weakening in (Conditions(user=0), Conditions(read_only=False), *capabilities):
        yield Remedy(change=as_change(weakening)), weakening
    for entry in filter(None, map(_built_in().get, fix.proved_on)):
        for remedy in declared_fixes([entry.scenario], on_demand=True):
            yield remedy, entry.scenario.fixes[remedy.name]


def _parts(summary: str) -> set[str]:
    """A user is root in any group."""
    return {re.sub(r"^(user \d+):\d+$", r"\1", part) for part in summary.split(" and ")}


@cache
def _built_in() -> dict[str, catalogue.LoadedScenario]:
    return {entry.scenario.id: entry for entry in catalogue.built_in()}
