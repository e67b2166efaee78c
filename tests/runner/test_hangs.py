"""A hang ends soon and leaves its stacks, and nothing that is merely slow is taken for one."""

import textwrap
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from harness import Conditions, Hang, Scenario
from harness.core.errors import InputError
from harness.core.limits import Limits
from harness.core.record import Record
from harness.diagnosis.outcome import assess
from harness.host.progress import to_stderr
from harness.host.timeouts import TIMEOUT_SCALE
from harness.inside.watch import LOOK_SECONDS, Thread, chance
from harness.reproduce.reproducer import Reproducer
from harness.runner.plan import Imposed, Program, plan
from harness.runner.runner import Runner
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.scenario.cases import CONTROL, FAULT, UNMASKED, conditions_of, remedies
from harness.scenario.conditions import patience
from support import declare, needs, run_alone

DEADLOCK = """
    import ctypes, os, sys, threading
    from harness.inside import job

    def wait_holding_the_gil():
        while True: ctypes.PyDLL(None).pause()

    def wait_in_a_child():
        threading.Event().wait()

    job.ready()
    if "--deadlock" in sys.argv:
        if job.rank() == 0:
            wait_holding_the_gil() if os.fork() else wait_in_a_child()
        while True: pass
    job.report(2 + 2, expected=4)
"""


@pytest.fixture
def watched(runc, reference):
    """Runs a script as two ranks that may stand still for half a second."""
    runner = Runner(reference, runc, Store(Path("records/one")), [])

    def watched(script, deadline=60, limits=None, **changes):
        command = ["python3", "-m", "harness.inside.launcher", "2", "/ddp-harness/workload/w.py"]
        imposed = Imposed(limits=limits or Limits())
        (node,) = plan(Program(command, deadline), Conditions(), runner.site, profile=imposed).nodes
        script = "import os, time\nfrom harness.inside import job\n" + textwrap.dedent(script)
        fields = {"files": {"w.py": script}, "ranks": 2, "patience": 0.5, **changes}
        return run_alone(runc, runner.prepare(), replace(node, deadline=deadline, **fields))

    return watched


@pytest.mark.usefixtures("reference")
def test_a_hang_ends_early_with_the_stack_of_every_process(runtime, monkeypatch):
    monkeypatch.setenv(TIMEOUT_SCALE, "2")
    folder = declare(
        script=DEADLOCK,
        fault="Conditions(args={'deadlock': True})",
        symptom="Hang('in wait_holding_the_gil', patience=0.25)",
        fixes="{'no-deadlock': Conditions(args={'deadlock': False})}",
    )
    entries = catalogue.load(folder / "scenario.py")
    store = Store(Path("records/one"))
    with closing(Reproducer("stack:reference", runtime.name, entries, store, to_stderr)) as session:
        result = session.judge(entries[0])
    assert result.verdict == "reproduced"
    fault = result.runs[1]
    assert fault.seconds < 60
    assert Path(fault.log).read_text() == ""
    assert '"patience": 0.5' in Path(fault.log).with_name("record.json").read_text()
    stacks = Path(fault.log).with_name("stacks.txt").read_text()
    assert (stacks.count(" of rank 0,"), stacks.count(" of rank 1,")) == (2, 1)
    assert "in wait_in_a_child\n" in stacks
    assert "in <module>\n    while True: pass\n" in stacks


def test_only_a_hang_in_the_declared_place_is_the_symptom(watched):
    record = watched("job.ready()\ntime.sleep(600)")
    assert assess(Record((record,)), Hang(r"time\.sleep")) == ("symptom", "time.sleep(600)")
    assert assess(Record((record,)), Hang("all_reduce")) == ("timeout", "stood still for 0.5 s")
    still_moving = replace(record, stuck=False)
    assert assess(Record((still_moving,)), Hang(r"time\.sleep")).outcome == "timeout"


def test_a_slow_start_is_no_hang(watched):
    record = watched("job.rank() and time.sleep(1.5)\njob.ready()")
    assert (record.exit_code, record.stacks) == (0, "")


def test_watching_interrupts_no_system_call_and_sees_a_rank_move(watched):
    script = """
        import ctypes
        poll = ctypes.CDLL(None).poll
        job.ready()
        ended = poll(None, 0, 300)
        ended += poll(None, 0, 300)
        ended += poll(None, 0, 300)
        ended += poll(None, 0, 300)
        ended += poll(None, 0, 300)
        raise SystemExit(ended)
    """
    assert watched(script, patience=0.75).exit_code == 0


def test_a_starved_rank_is_no_hang(watched, runc):
    """On one line for two seconds, of which each has the CPU for a tenth."""
    needs(runc, cpus=0.2)
    script = """
        job.ready()
        end = time.monotonic() + 2
        while time.monotonic() < end: pass
    """
    assert watched(script, limits=Limits(cpus=0.2)).exit_code == 0


def test_a_time_out_that_nobody_declared_has_stacks_too(watched):
    record = watched("time.sleep(600)", deadline=1.5, patience=None)
    assert (record.timed_out, record.stuck, record.log) == (True, None, "")
    assert record.stacks.count("    time.sleep(600)\n") == 2


def test_the_targets_own_sitecustomize_still_runs(watched):
    files = {"sitecustomize.py": "OWNER = 'target'", "w.py": "import sitecustomize as s; s.OWNER"}
    record = watched("", files=files, env={"PYTHONPATH": "/ddp-harness/workload"})
    assert (record.exit_code, record.log) == (0, "")


@pytest.mark.parametrize(
    ("before", "after", "seconds"),
    [
        (Thread("S", 1, 0), Thread("S", 1, 0), LOOK_SECONDS),
        (Thread("R", 1, 0), Thread("R", 1, 2), 0),
        (Thread("S", 1, 0), Thread("R", 1.125, 0), 0.125),
        (Thread("R", 1, 0), Thread("R", 1, 50), LOOK_SECONDS),
        (Thread("R", 1, 0), Thread("R", 9, 0), LOOK_SECONDS),
    ],
    ids=["asleep", "starved", "woken", "polling", "spinning while the supervisor was starved"],
)
def test_a_threads_clock(before, after, seconds):
    assert chance(before, after) == seconds


def test_no_control_or_fix_is_ended_early():
    nothing = Conditions()
    cures = {"fixes": {"a": nothing}, "myths": {"b": nothing}}
    scenario = Scenario(id="a", title="A", fault=nothing, symptom=Hang(), **cures)
    cases = [CONTROL, FAULT, UNMASKED, *remedies(scenario)]
    assert [patience(conditions_of(scenario, case)) for case in cases] == [None, 3, 3, None, 3]


@pytest.mark.parametrize("seconds", [0, -1, "3", True, float("nan")])
def test_patience_is_a_positive_number(seconds):
    with pytest.raises(InputError, match="patience"):
        Hang(patience=seconds)
