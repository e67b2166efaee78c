"""The GPU scenarios, as far as they can be checked with no GPU."""

import ast
import re

import pytest

from harness.core.log import first_match
from harness.reproduce import gpu_runs
from harness.results.document import ScenarioEntry
from harness.results.merging import unprobed
from harness.results.result import Status, Verdict
from harness.scenario import catalogue
from harness.scenario.cases import CONTROL, FAULT, Case, conditions_of, gpus_of, remedies
from harness.scenario.conditions import (
    environment,
    launch_of,
    named_arguments,
    overlay,
    required_limits,
)
from harness.scenario.devices import Placement
from harness.scenario.symptom import patterns_of
from support import ROOT

ENTRIES = {entry.scenario.id: entry for entry in catalogue.built_in()}
ON_GPU = {name: entry.scenario for name, entry in ENTRIES.items() if gpus_of(entry.scenario)}


@pytest.mark.parametrize("name", ON_GPU)
def test_one_gpu_shows_the_failure_and_proves_a_fix(name):
    placement = Placement(ON_GPU[name], "cpu")
    gpus = {
        case: required_limits(placement.conditions(case)).gpus
        for case in (CONTROL, FAULT, *remedies(ON_GPU[name]))
    }
    assert {count for case, count in gpus.items() if case.kind != "fix"} == {1}
    assert 1 in [count for case, count in gpus.items() if case.kind == "fix"]
    assert placement.needs == ["torch", "cuda"]
    assert ON_GPU[name].production is None
    assert not first_match(
        patterns_of(ON_GPU[name].symptom), ENTRIES[name].files["workload.py"].splitlines()
    )


@pytest.mark.parametrize("name", ON_GPU)
def test_a_fix_works_with_the_fault_still_there(name):
    scenario = ON_GPU[name]
    fixed = [conditions_of(scenario, Case("fix", fix)) for fix in scenario.fixes]
    assert any(repr(overlay(one, scenario.fault)) == repr(one) for one in fixed)


@pytest.mark.parametrize("name", ON_GPU)
def test_each_cases_script_parses_and_knows_its_arguments(name):
    """On CPU a run would show such a slip."""
    for case in (CONTROL, FAULT, *remedies(ON_GPU[name])):
        conditions = conditions_of(ON_GPU[name], case)
        script = ast.parse(ENTRIES[name].files_under(conditions)["workload.py"])
        texts = {node.value for node in ast.walk(script) if isinstance(node, ast.Constant)}
        assert {f"--{flag}" for flag in named_arguments(conditions)} <= texts, case


@pytest.mark.parametrize(
    ("name", "device", "gpus", "ranks"),
    [
        ("oom-per-rank", "cuda", 3, None),
        ("oom-per-rank", "cpu", None, None),
        ("cma-vader", "cuda", None, None),
        ("nccl-duplicate-gpu", "cuda", 1, 2),
    ],
)
def test_device_cuda_gives_each_torch_rank_a_gpu(name, device, gpus, ranks):
    placement = Placement(ENTRIES[name].scenario, device)
    fault = placement.conditions(FAULT)
    assert (required_limits(fault).gpus, launch_of(fault).ranks) == (gpus, ranks)
    assert ("cuda" in placement.needs) == ("NCCL_CUMEM_HOST_ENABLE" in environment(fault))
    assert ("cuda" in placement.needs) == bool(gpus)


def test_a_fix_may_ask_for_a_second_gpu():
    fix = Placement(ON_GPU["cuda-invalid-ordinal"], "cuda").conditions(Case("fix", "a-gpu-a-rank"))
    assert (required_limits(fix).gpus, launch_of(fix).ranks) == (2, 2)


@pytest.mark.parametrize(
    ("target", "device", "gpus", "under_test"),
    [
        ("stack:reference", "cpu", 0, True),
        ("stack:reference", "cuda", 0, False),
        ("stack:reference", "cuda", 1, False),
        ("stack:cuda", "cpu", 0, False),
        ("stack:cuda", "cuda", 0, False),
        ("stack:cuda", "cuda", 1, True),
        ("env:/opt/torch", "cuda", 1, False),
    ],
)
def test_a_scenario_is_under_test_on_its_own_reference_only(target, device, gpus, under_test):
    def status(verdict):
        fields = {"device": device, "gpus": gpus, "verdict": verdict}
        return unprobed(target).status_of(ScenarioEntry(id="any", reason="", runs=(), **fields))

    assert status(Verdict.NOT_APPLICABLE) == (Status.FAIL if under_test else Status.SKIP)
    assert status(Verdict.NOT_REPRODUCED) == (Status.FAIL if under_test else Status.PASS)
    assert status(Verdict.UNSUPPORTED) == Status.SKIP


def test_the_docs_say_of_each_what_the_record_does():
    page = (ROOT / "docs/how-to/gpus.md").read_text()
    said = dict(re.findall(r"^\| `([a-z-]+)` \|.*\| ([^|]+) \|$", page, re.MULTILINE))
    recorded = {name: gpu_runs.mark(ENTRIES[name]) or "reproduced" for name in ON_GPU}
    assert {name: said.get(name) for name in ON_GPU} == recorded
