"""What the gate and `diagnose` say of fixes."""

from dataclasses import replace

import pytest

from harness.diagnosis.faults import Fault
from harness.gate.remedies import Remedy, describe, liftings
from harness.profiles.profile import NO_PROFILE, Change
from harness.reports import fixes
from harness.results.document import FixEntry
from harness.scenario import catalogue
from support import declare


@pytest.fixture(autouse=True)
def _as_if_built_in(monkeypatch):
    declared = """{
        'less': Fix('Write less.', Conditions(edits={'bytes(8': 'bytes(1'})),
        'copy': Fix('Copy.', Conditions(env={'COPY': '1'}), warning='It is slower.'),
    }"""
    (entry,) = catalogue.load(declare(fixes=declared) / "scenario.py")
    monkeypatch.setattr(fixes, "_built_in", lambda: {"mine": entry})


def warnings(remedy, proved_on="mine"):
    _, *rest = fixes.fix_items(FixEntry(summary=describe(remedy), proved_on=(proved_on,)))
    return [item.text.rpartition(": ")[2] for item in rest]


def test_each_restriction_that_the_gate_lifts_is_warned_of_if_it_protected():
    tight = replace(NO_PROFILE, user="7", read_only=True, tmp_noexec=True, deny_syscalls=("kcmp",))
    assert {remedy.name: warnings(remedy) for remedy in liftings(tight)} == {
        "exec-tmp": ["programs can be run from /tmp."],
        "default-filter": ["calls that its filter denied are allowed."],
        "home-in-tmp": [],
        "writable-root": ["the job can rewrite the image's files."],
        "as-root": ["the job runs as root."],
    }


def test_a_change_of_several_parts_has_the_warning_of_each():
    change = Change(shm=1 << 30, cap_add=("IPC_LOCK",), env={"COPY": "1"}, user="1000:0")
    capability, own = warnings(Remedy(change=change))
    assert ("IPC_LOCK" in capability, own) == (True, "It is slower.")
    assert warnings(Remedy(change=change), proved_on="another") == [capability]


def test_a_finding_has_its_scenarios_fixes_in_words_and_lines():
    fault = Fault(kind="crash", summary="", scenario="mine", fixes=("less", "copy"))
    _, less, copy = fixes.scenario_items(fault)
    assert (less.text, less.syntax) == ("less: Write less. In the scenario's own job:", "diff")
    assert "+     written = file.write(bytes(1 << 20))" in less.code
    assert copy.text == "copy: Copy. Set COPY=1. Warning: It is slower."
    (names,) = fixes.scenario_items(replace(fault, fixes=("theirs",)))
    assert names.text.endswith("reproduces this, and proves the fixes theirs")
