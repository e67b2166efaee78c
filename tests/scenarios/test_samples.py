"""Each scenario's patterns, against its samples/: see docs/develop/add-to-the-catalogue.md.

The libraries' lines in lines.toml are typed, and the logs are from our own runs.
"""

import io
import sys

import pytest
from make_samples import NUL_WRITTEN_AS, SCENARIOS

from harness.core.log import first_match
from harness.diagnosis.triage import triage
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from harness.scenario.devices import reference_for
from harness.scenario.symptom import Hang, evidence_of, patterns_of
from support import CONTAINER_SOURCES, ROOT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

KNOWN = {entry.scenario.id: entry.scenario for entry in catalogue.built_in()}
KEYS = {"symptom", "near_misses", "triage_first", "triage_not_this", "triage_nothing"}
LINES = {
    path.parents[1].name: tomllib.loads(path.read_text("utf-8"))
    for path in sorted(SCENARIOS.glob("*/samples/lines.toml"))
}
CASCADE = (ROOT / "tests/diagnosis/logs/cascade.log").read_text()


def listed(key, name):
    return LINES.get(name, {}).get(key, [])


def each_of(*keys):
    samples = [
        pytest.param(name, text, id=f"{name} {key} {number}")
        for name in LINES
        for key in keys
        for number, text in enumerate(listed(key, name), 1)
    ]
    return pytest.mark.parametrize(("name", "text"), samples)


def each_log(case):
    logs = [
        pytest.param(
            path.parents[1].name,
            path.read_text("utf-8").replace(NUL_WRITTEN_AS, "\0"),
            id=f"{path.parents[1].name} {path.name}",
        )
        for path in sorted(SCENARIOS.glob(f"*/samples/*.{case}.log"))
    ]
    return pytest.mark.parametrize(("name", "text"), logs)


def offered(log):
    return [match.scenario.id for match in triage(io.StringIO(log), list(KNOWN.values())).matches]


@pytest.mark.parametrize("name", KNOWN)
def test_it_has_samples(name):
    folder = SCENARIOS / name / "samples"
    if not gpus_of(KNOWN[name]):
        command = f"python tests/scenarios/make_samples.py {name}"
        stack = reference_for(KNOWN[name].needs).removeprefix("stack:").partition("+")[0]
        for case in ("control", "fault"):
            assert (folder / f"{stack}.{case}.log").exists(), f"Run `{command}`."
    if patterns_of(KNOWN[name].symptom):
        assert listed("symptom", name), f'Write symptom = ["A LINE"] in {folder}/lines.toml.'


@pytest.mark.parametrize("name", LINES)
def test_no_sample_is_passed_over_for_a_misspelt_name(name):
    assert name in KNOWN
    assert LINES[name].keys() <= KEYS
    assert all(isinstance(texts, list) for texts in LINES[name].values())


@each_of("symptom", "near_misses")
def test_a_line_is_claimed_by_exactly_the_scenarios_that_list_it(name, text):
    claims = {one for one in KNOWN if first_match(patterns_of(KNOWN[one].symptom), [text])}
    way_out = "Correct the pattern. If both print this line, list it under `symptom` for each."
    assert claims == {one for one in LINES if text in listed("symptom", one)}, way_out
    assert (name in claims) == (text not in listed("near_misses", name))


@each_of("triage_first")
def test_it_is_triages_first_answer(name, text):
    assert offered(f"{text}\n{CASCADE}")[:1] == [name]


@each_of("triage_not_this")
def test_triage_does_not_offer_it(name, text):
    assert name not in offered(text)


@each_of("triage_nothing")
def test_triage_has_no_match_rather_than_a_guess(name, text):
    assert offered(text) == []


@each_log("fault")
def test_a_scenario_matches_its_own_fault_unless_that_is_silent(name, text):
    """The log of a silent one points to it or to nothing, and never elsewhere."""
    found = offered(text)
    assert name in found or not (found or patterns_of(KNOWN[name].symptom))


@each_log("control")
def test_a_control_matches_nothing(name, text):
    assert offered(text) == []


@pytest.mark.parametrize("name", ["oom-copy-on-read", "shm-counts-as-memory"])
def test_a_kill_that_leaves_no_words_rests_on_the_cgroups_count(name):
    symptom = KNOWN[name].symptom
    assert (bool(patterns_of(symptom)), evidence_of(symptom)) == (False, "oom-kill")


def test_nothing_of_ours_in_any_container_holds_a_symptoms_words():
    lines = [line for path in CONTAINER_SOURCES for line in path.read_text().splitlines()]
    # A hang may be recognised by the line of the workload on which it is stuck.
    others = [one for one in KNOWN.values() if not isinstance(one.symptom, Hang)]
    assert [one.id for one in others if first_match(patterns_of(one.symptom), lines)] == []


def test_no_sample_goes_beside_a_script():
    shipped = {name for entry in catalogue.built_in() for name in entry.files}
    assert not shipped & {path.name for path in SCENARIOS.glob("*/samples/*")}
