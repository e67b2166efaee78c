"""The harness can fail: scenarios that must not come out as `reproduced`, in real containers."""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from harness.host.progress import to_stderr
from harness.reproduce.reproducer import Reproducer
from harness.runner.store import Store
from harness.scenario import catalogue
from support import FILL_SHM, declare, judged, needs, outcomes

pytestmark = pytest.mark.usefixtures("reference")

UNDER_FAULT = """
    import os, signal, sys, time
    from harness.inside import job
    if os.statvfs("/dev/shm").f_blocks < 2000:
        {}
    job.report(2 + 2, expected=4)
"""


@pytest.fixture
def judge(runtime):
    def judge(*options, **fields):
        declare(**fields)
        code, results, printed = judged("mine", "--runtime", runtime.name, *options)
        (scenario,) = results["scenarios"]
        return code, scenario["verdict"], outcomes(scenario), printed

    return judge


def test_the_scenario_that_the_others_vary_reproduces(judge):
    code, verdict, seen, _ = judge(myths="{'more-tmp': Conditions(tmp='1g')}")
    assert (code, verdict) == (0, "reproduced")
    assert list(seen.items()) == [
        *(("control", "clean"), ("fault", "symptom")),
        *(("fix[more-shm]", "clean"), ("myth[more-tmp]", "symptom")),
    ]


def test_a_fault_that_the_runtime_does_not_apply(runtime, monkeypatch):
    start = type(runtime).start

    def start_with_ample_shm(self, filesystem, limits, *rest):
        return start(self, filesystem, replace(limits, shm=1 << 30), *rest)

    monkeypatch.setattr(type(runtime), "start", start_with_ample_shm)
    entries = catalogue.load(declare() / "scenario.py")
    store = Store(Path("records/one"))
    with closing(Reproducer("stack:reference", runtime.name, entries, store, to_stderr)) as session:
        result = session.judge(entries[0])
    assert result.verdict == "inconclusive"
    assert result.reason == "fault ended as invalid: shm should be 4194304, but is 1073741824"


def test_a_fault_that_does_no_harm(judge):
    code, verdict, seen, printed = judge(fault="Conditions(shm='512m')")
    assert (code, verdict) == (1, "not-reproduced")
    assert seen == {"control": "clean", "fault": "clean"}
    assert "expected: fault exits non-zero and logs /No space left on device/" in printed


def test_a_fix_that_does_nothing(judge):
    code, verdict, seen, _ = judge(fixes="{'prayer': Conditions(env={'PLEASE': '1'})}")
    assert (code, verdict, seen["fix[prayer]"]) == (1, "fix-failed", "symptom")


def test_a_myth_that_works_fails_on_the_reference_alone(judge, runtime):
    code, verdict, _, printed = judge(myths="{'true-after-all': Conditions(shm='1g')}")
    assert (code, verdict) == (1, "reproduced")
    assert "note: this myth works here" in printed
    if runtime.name == "runc":
        assert judged("mine", "--target", f"env:{sys.prefix}")[0] == 0


@pytest.mark.parametrize(
    ("script", "outcome", "says"),
    [
        (FILL_SHM.replace("written,", "written - job.rank(),"), "wrong-result", "rank 1 computed"),
        (
            FILL_SHM.replace("written,", "float('nan'),"),
            "wrong-result",
            "rank 0 computed nan, inf or None",
        ),
        (
            FILL_SHM.replace("job.report", "job.rank() or job.report"),
            "wrong-result",
            "reported: [0]",
        ),
        ("pass", "wrong-result", "reported: []"),
        ("import no_such_module", "other-failure", "No module named 'no_such_module'"),
    ],
    ids=["wrong result", "NaN", "missing rank", "no report", "import error"],
)
def test_a_control_that_is_not_right_is_broken(judge, script, outcome, says):
    code, verdict, seen, printed = judge(script=script)
    assert (code, verdict, seen) == (1, "broken", {"control": outcome})
    assert says in printed


def test_a_wrong_result_whose_pattern_is_not_in_the_log_gets_a_hint(judge):
    script = "import os\nfrom harness.inside import job\n"
    script += "job.report(os.getenv('SUM', '1'), expected='1')"
    fault, fixes = "Conditions(env={'SUM': '2'})", "{'add': Conditions(env={'SUM': '1'})}"
    _, verdict, _, printed = judge(
        script=script, fault=fault, fixes=fixes, symptom="WrongResult('overflow')"
    )
    assert (verdict, "WrongResult() takes any" in printed) == ("inconclusive", True), printed


@pytest.mark.parametrize(
    ("misdeed", "outcome"),
    [
        ("job.report(5, expected=4); sys.exit(0)", "wrong-result"),
        ("job.rank() and sys.exit(0)", "wrong-result"),
        ("sys.exit('No space left on device')", "other-failure"),
    ],
    ids=["wrong result", "missing rank", "the words without the cause"],
)
def test_a_fault_that_ends_another_way_is_inconclusive(judge, misdeed, outcome):
    code, verdict, seen, _ = judge(script=UNDER_FAULT.format(misdeed))
    assert (code, verdict, seen["fault"]) == (3, "inconclusive", outcome)


def test_a_hang(judge):
    hang = UNDER_FAULT.format("time.sleep(600)")
    code, verdict, seen, printed = judge(script=hang, workload="Workload(deadline=4)")
    assert (code, verdict, seen["fault"]) == (3, "inconclusive", "timeout")
    assert "DDP_HARNESS_TIMEOUT_SCALE" in printed


def test_kill_9_is_no_oom_kill(judge, runtime):
    """torchrun prints its very line for an OOM kill, so only the cgroup can tell them apart."""
    needs(runtime, memory="1g")
    code, verdict, seen, printed = judge(
        script=UNDER_FAULT.format("os.kill(os.getpid(), signal.SIGKILL)"),
        workload="Workload(launcher='torchrun')",
        fault="Conditions(memory=ControlPeak(plus='512m'), shm='4m')",
        symptom=r"Crash(r'failed \(exitcode: -9\)', evidence='oom-kill')",
    )
    assert (code, verdict, seen["fault"]) == (3, "inconclusive", "other-failure")
    assert "the cgroup counted no OOM kill" in printed
    assert "failed (exitcode: -9)" in printed


def test_a_limit_that_cannot_be_imposed_runs_nothing_weaker(judge):
    code, verdict, seen, printed = judge(fault="Conditions(ulimits={'nofile': 1 << 40})")
    assert (code, verdict) == (3, "unsupported")
    assert "fault" not in seen
    assert "no scenario was judged" in printed


def test_a_fix_that_cannot_be_imposed_is_only_listed(judge):
    fixes = "{'more-shm': Conditions(shm='1g'), 'swap': Conditions(memory='1g', swap='900t')}"
    code, verdict, seen, printed = judge(fixes=fixes)
    assert (code, verdict) == (0, "reproduced")
    assert "fix[swap]" not in seen
    assert "fix[swap]      not run: " in printed


def test_ranks_that_fail_at_once_do_not_tear_each_others_lines(judge):
    script = """
        import os, sys
        from harness.inside import job
        for _ in range(3000):
            print("OSError", "[Errno 28]", sep=": ", file=sys.stderr)
            os.sched_yield()
    """
    judge(script=script, workload="Workload(ranks=4)")
    log = max((path.read_text() for path in Path().glob(".ddp-harness/*/*/output.log")), key=len)
    assert set(log.splitlines()) == {"OSError: [Errno 28]"}


def test_a_fix_that_needs_a_newer_library_is_listed_and_not_failed(runc):
    later = "Conditions(since={'python': '3.99'})"
    earlier = "Conditions(since={'python': '3.9'}, shm='64m')"
    declare(fixes=f"{{'later': {later}, 'earlier': {earlier}}}")
    code, results, printed = judged("mine")
    (scenario,) = results["scenarios"]
    assert (code, outcomes(scenario)["fix[earlier]"]) == (0, "clean"), printed
    assert "python is older than 3.99" in scenario["not_run"][0]["reason"]
