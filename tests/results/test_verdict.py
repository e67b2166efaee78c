import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.diagnosis.outcome import Outcome
from harness.results.document import NotRunEntry, RunEntry, ScenarioEntry
from harness.results.merging import unprobed
from harness.results.result import Status, Verdict, exit_code
from harness.results.verdict import decide

CONTROL, FAULT, UNMASKED, FIX, MYTH = "control", "fault", "unmasked", "fix[a]", "myth[b]"
CASES = {"control": CONTROL, "fault": FAULT, "unmasked": UNMASKED, "fix": FIX, "myth": MYTH}


def run_of(case, outcome):
    return RunEntry(case=case, outcome=outcome, exit_code=None, seconds=0.0, log="")


def status(verdict, target, runs=()):
    entry = ScenarioEntry(id="x", verdict=Verdict(verdict), reason="", runs=tuple(runs))
    return unprobed(target).status_of(entry)


def runs(text):
    pairs = (word.split("=") for word in text.split())
    return [run_of(CASES[case], Outcome(outcome)) for case, outcome in pairs]


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        ("control=clean fault=symptom fix=clean myth=symptom", "reproduced"),
        ("control=clean fault=symptom fix=clean myth=clean", "reproduced"),
        ("control=clean fault=symptom fix=clean myth=other-failure", "reproduced"),
        ("control=clean fault=symptom fix=symptom", "fix-failed"),
        ("control=clean fault=clean", "not-reproduced"),
        ("control=clean fault=clean unmasked=clean", "not-reproduced"),
        ("control=clean fault=clean unmasked=other-failure", "not-reproduced"),
        ("control=clean fault=clean unmasked=symptom", "mitigated"),
        ("control=symptom", "broken"),
        ("control=noisy", "broken"),
        ("control=clean control=timeout", "broken"),
        ("control=invalid", "inconclusive"),
        ("control=invalid fault=symptom fix=clean", "inconclusive"),
        ("control=clean fault=invalid", "inconclusive"),
        ("control=clean fault=noisy", "inconclusive"),
        ("control=clean fault=symptom fault=clean", "inconclusive"),
        ("control=clean fault=symptom fix=wrong-result", "inconclusive"),
        ("control=clean fault=symptom fix=clean fix=symptom", "inconclusive"),
        ("control=clean", "inconclusive"),
        ("fault=symptom fix=clean", "inconclusive"),
        ("", "inconclusive"),
    ],
)
def test_verdict(outcomes, verdict):
    assert decide(runs(outcomes)).verdict == verdict


def test_noise_is_the_symptom_where_the_scenario_says_so():
    seen = runs("control=clean fault=noisy fix=clean")
    assert decide(seen, symptom=Outcome.NOISY).verdict == Verdict.REPRODUCED


def test_what_cannot_run():
    seen = runs("control=clean fault=symptom")
    fault, fix = ([NotRunEntry(case=case, reason="no cgroup")] for case in (FAULT, FIX))
    assert decide(seen[:1], not_run=fault) == (Verdict.UNSUPPORTED, "no cgroup")
    assert decide(seen, not_run=fix).verdict == Verdict.REPRODUCED
    assert decide([], lacking=["ucx"], not_run=fault) == ("not-applicable", "the target lacks ucx")


@pytest.mark.parametrize("unmasked", ["symptom", "clean", "timeout"])
def test_a_workaround_is_named_whatever_comes_of_unmasking(unmasked):
    seen = runs(f"control=clean fault=clean unmasked={unmasked}")
    assert "UCX_TLS=^cma" in decide(seen, workarounds=["UCX_TLS=^cma"]).reason


LIKELY = st.sampled_from([Outcome.CLEAN, Outcome.SYMPTOM]) | st.sampled_from(Outcome)
REMEDIES = st.lists(st.builds(run_of, st.sampled_from([*CASES.values()]), LIKELY), max_size=3)


@given(LIKELY, LIKELY, REMEDIES, st.randoms())
def test_reproduced_needs_all_of_its_proof_in_whatever_order(control, fault, more, random):
    seen = [run_of(CONTROL, control), run_of(FAULT, fault), *more]
    verdict = decide(seen).verdict
    if verdict == Verdict.REPRODUCED:
        wanted = {CONTROL: Outcome.CLEAN, FAULT: Outcome.SYMPTOM, FIX: Outcome.CLEAN}
        assert all(run.outcome == wanted.get(run.case, run.outcome) for run in seen)
    random.shuffle(seen)
    assert decide(seen).verdict == verdict


@given(st.sampled_from(Outcome))
def test_an_image_that_got_better_is_never_red(unmasked):
    seen = [*runs("control=clean fault=clean"), run_of(UNMASKED, unmasked)]
    assert status(decide(seen).verdict, "t") == Status.PASS


@pytest.mark.parametrize(
    ("verdict", "elsewhere", "on_reference"),
    [
        ("not-applicable", "skip", "fail"),
        ("unsupported", "skip", "skip"),
        ("broken", "fail", "fail"),
        ("inconclusive", "cannot-tell", "cannot-tell"),
        ("fix-failed", "fail", "fail"),
        ("reproduced", "pass", "pass"),
        ("mitigated", "pass", "fail"),
        ("not-reproduced", "pass", "fail"),
    ],
)
def test_status(verdict, elsewhere, on_reference):
    assert status(verdict, "t") == elsewhere
    assert status(verdict, "stack:reference") == on_reference


@pytest.mark.parametrize(
    ("myth", "on_reference"), [("symptom", "pass"), ("clean", "fail"), ("invalid", "fail")]
)
def test_a_myth_must_be_disproved_on_the_reference_only(myth, on_reference):
    assert status("reproduced", "t", runs(f"myth={myth}")) == "pass"
    assert status("reproduced", "stack:reference", runs(f"myth={myth}")) == on_reference


@pytest.mark.parametrize(
    ("statuses", "code"),
    [
        ("pass skip", 0),
        ("pass fail", 1),
        ("cannot-tell fail", 1),
        ("pass cannot-tell", 3),
        ("skip", 3),
        ("", 3),
    ],
)
def test_exit_code(statuses, code):
    assert exit_code(map(Status, statuses.split())) == code
