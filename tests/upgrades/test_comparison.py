from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.diagnosis.outcome import Outcome
from harness.reports.comparison_summary import summarise_comparison
from harness.results.document import ResultsFile, RunEntry, ScenarioEntry, TargetEntry
from harness.results.result import Status, Verdict, exit_code
from harness.upgrades.comparison import compare, judge_change

BAKED = "A=1"


def entry(name, verdict, baked=(), **cases):
    runs = [
        RunEntry(
            case=case.replace("fix", "fix[a]"), outcome=Outcome(o), exit_code=0, seconds=0, log=""
        )
        for case, o in cases.items()
    ]
    fields = {"fixes": {"a": BAKED}, "workarounds": baked, "runs": tuple(runs)}
    return ScenarioEntry(id=name, verdict=Verdict(verdict), reason="", **fields)


def results(*entries, features=(), **versions):
    target = TargetEntry(name="t", digest="", versions=versions, features=features)
    return ResultsFile(format=1, target=target, scenarios=entries)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("reproduced", "not-reproduced", "pass"),
        ("reproduced", "reproduced", "pass"),
        ("not-reproduced", "mitigated", "pass"),
        ("broken", "reproduced", "pass"),
        ("fix-failed", "reproduced", "pass"),
        ("not-applicable", "reproduced", "pass"),
        ("inconclusive", "not-reproduced", "pass"),
        ("not-reproduced", "reproduced", "fail"),
        ("mitigated", "reproduced", "fail"),
        ("reproduced", "fix-failed", "fail"),
        ("reproduced", "broken", "fail"),
        ("not-applicable", "broken", "fail"),
        ("reproduced", "not-applicable", "fail"),
        ("passed", "noisy", "fail"),
        ("reproduced", "inconclusive", "cannot-tell"),
        ("inconclusive", "reproduced", "cannot-tell"),
        ("broken", "broken", "cannot-tell"),
        ("unsupported", "broken", "fail"),
        ("unsupported", "unsupported", "skip"),
        ("not-applicable", "not-applicable", "skip"),
    ],
)
def test_only_a_change_for_the_worse_fails(old, new, status):
    assert judge_change(Verdict(old), Verdict(new))[0] == status


sides = st.dictionaries(st.sampled_from("abc"), st.sampled_from(Verdict)).map(
    lambda verdicts: results(*(entry(*item) for item in verdicts.items()), python="3")
)


@given(sides, sides)
def test_the_report_agrees_with_the_exit_code_and_a_target_is_no_worse_than_itself(old, new):
    comparison = compare(old, new)
    report = summarise_comparison(comparison)
    assert exit_code([report.status]) == comparison.exit_code
    assert report.status in {check.status for check in report.checks}
    assert Status.FAIL not in {pair.status for pair in compare(old, old).pairs}


@pytest.mark.parametrize(
    ("new", "code"),
    [
        ({"python": "3"}, 1),
        ({"python": "3", "features": ("ucx",)}, 0),
        ({"python": "4", "ucx": "2"}, 0),
    ],
)
def test_a_lost_library_is_worse_whatever_was_run(new, code):
    same = entry("a", "reproduced")
    assert compare(results(same, python="3", ucx="1"), results(same, **new)).exit_code == code


@pytest.mark.parametrize(
    ("new", "state"),
    [
        (entry("b", "not-reproduced"), "can-go"),
        (entry("b", "not-reproduced", (BAKED,), unmasked="clean"), "can-go"),
        (entry("b", "not-reproduced", (BAKED,), unmasked="other-failure"), "unknown"),
        (entry("b", "mitigated", (BAKED,), unmasked="noisy"), "needed"),
        (entry("b", "mitigated", ("B=2",), unmasked="noisy"), "unknown"),
        (entry("b", "reproduced", fix="clean"), "needed"),
        (entry("b", "fix-failed", fix="symptom"), "unknown"),
        (entry("b", "inconclusive"), "unknown"),
        (entry("other", "not-reproduced"), "unknown"),
    ],
)
def test_a_workaround_can_go_only_if_every_scenario_that_it_cured_says_so(new, state):
    old = results(entry("a", "reproduced", fix="clean"), entry("b", "reproduced", fix="clean"))
    workarounds = compare(old, results(entry("a", "not-reproduced"), new)).workarounds
    assert {workaround.setting: workaround.state for workaround in workarounds}[BAKED] == state


def test_tuning_that_was_never_shown_to_be_a_workaround_is_left_alone():
    tuned = results(entry("a", "not-reproduced", ("A=rc,sm",), unmasked="clean"))
    assert compare(tuned, tuned).workarounds == ()


def test_an_mpi_of_unknown_version_can_be_lost_too():
    same = entry("a", "reproduced")
    before, after = results(same, python="3", features=("mpi",)), results(same, python="3")
    assert (compare(before, after).exit_code, compare(after, before).exit_code) == (1, 0)


def test_the_fixes_that_an_upgrade_leaves_as_they_were_do_not_bury_the_rest():
    same = [
        replace(entry(name, "reproduced", fix="clean"), fixes={"a": name}) for name in "klmnopqrs"
    ]
    old = results(entry("a", "reproduced", fix="clean"), *same)
    new = results(entry("a", "mitigated", (BAKED,), unmasked="noisy"), *same)
    (needed,) = [
        s for s in summarise_comparison(compare(old, new)).opening if "needed" in s.heading
    ]
    assert [item.text for item in needed.items] == [
        "A=1, baked in (a)",
        "as before, the fixes of k, l, m, n, o, p, q, r, s",
    ]
