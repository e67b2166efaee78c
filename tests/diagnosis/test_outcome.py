from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import Crash, Hang, Noise, WrongResult
from harness.core.limits import Limits
from harness.core.record import NodeRecord, RankReport, Record, Sample
from harness.core.sizes import GIB, MIB
from harness.core.spec import NodeSpec
from harness.diagnosis.outcome import Outcome
from harness.diagnosis.outcome import assess as assess_job

LIMITS = Limits(
    shm=64 * MIB,
    tmp=GIB,
    memory=GIB,
    swap=0,
    pids=64,
    cpus=0.5,
    ulimits={"nofile": (8, 9)},
    cap_add=("IPC_LOCK",),
    deny_syscalls=("ptrace",),
    hide_yama=True,
    user=(7, 8),
    read_only=True,
    gpus=1,
)
READBACK = {
    **{name: getattr(LIMITS, name) for name in ("shm", "tmp", "memory", "swap", "pids", "cpus")},
    "host_swap": GIB,
    "oom_killer": True,
    "ulimits": {"nofile": [8, 9]},
    "capabilities": LIMITS.capabilities,
    "seccomp": True,
    "denied_syscalls": ["ptrace"],
    "ptrace_scope": None,
    "user": [7, 8],
    "read_only": True,
    "gpus": 1,
}
RIGHT = (RankReport(0, [1.0], [1.0]), RankReport(1, [1.0], [1.0]))
WRONG = (RIGHT[0], RankReport(1, [2.0], [1.0]))
SPEC = NodeSpec(target="t", runtime="r", limits=LIMITS, command=("x",), ranks=2, deadline=9)
HEALTHY = NodeRecord(spec=SPEC, readback=READBACK, exit_code=0, oom_kills=0, reports=RIGHT)
BOOM = "starting\nBoom!\n"
CRASHED = {"exit_code": 1, "log": BOOM}
HUNG = {"exit_code": None, "timed_out": True}


def assess(node, symptom, control=None):
    return assess_job(Record((node,)), symptom, control and Record((control,)))


@pytest.mark.parametrize(
    ("symptom", "changes", "outcome"),
    [
        (Crash("Boom"), {}, "clean"),
        (Crash("Boom"), CRASHED, "symptom"),
        (Crash("^Boom!$"), {"exit_code": 1, "log": "10%\r\x1b[31mBo\0om!\x1b[0m\r\n"}, "symptom"),
        (Crash("Boom"), {"exit_code": 1, "log": "Bang"}, "other-failure"),
        (Crash("Boom"), {"log": BOOM}, "noisy"),
        (Crash("Boom"), {"log": BOOM, "reports": WRONG}, "wrong-result"),
        (Crash("Boom"), {**HUNG, "log": BOOM}, "timeout"),
        (Crash("Boom"), {**CRASHED, "lost": "gone"}, "invalid"),
        (Crash("Boom"), {**CRASHED, "readback": None}, "invalid"),
        (Crash("Boom"), {"exit_code": None}, "other-failure"),
        (Crash("Boom"), {"oom_kills": 1}, "other-failure"),
        (Crash("Boom"), {"reports": ()}, "wrong-result"),
        (Crash("Boom"), {"reports": RIGHT[:1]}, "wrong-result"),
        (Crash("Boom"), {"reports": (RIGHT[0], RIGHT[0])}, "wrong-result"),
        (Crash("Boom", evidence="oom-kill"), CRASHED, "other-failure"),
        (Crash("Boom", evidence="oom-kill"), {**CRASHED, "oom_kills": None}, "other-failure"),
        (Crash("Boom", evidence="oom-kill"), {**CRASHED, "oom_kills": 1}, "symptom"),
        (Crash("Boom", evidence="oom-kill"), {"exit_code": 1, "oom_kills": 1}, "other-failure"),
        (Crash(evidence="oom-kill"), {"exit_code": -9, "oom_kills": 1}, "symptom"),
        (Crash(evidence="memory-full"), {**CRASHED, "memory_limit_hits": 3}, "symptom"),
        (Crash(evidence="memory-full"), {**CRASHED, "memory_limit_hits": 0}, "other-failure"),
        (
            Crash(evidence="memory-full"),
            {**CRASHED, "memory_limit_hits": 3, "oom_kills": 1},
            "other-failure",
        ),
        (Crash(evidence="shm-full"), {**CRASHED, "samples": (Sample(0, 64 * MIB, 0),)}, "symptom"),
        (Crash(evidence="shm-full"), {**CRASHED, "samples": (Sample(0, MIB, 0),)}, "other-failure"),
        (Noise("Boom"), {"log": BOOM}, "noisy"),
        (Noise("Boom"), CRASHED, "other-failure"),
        (Hang(), HUNG, "symptom"),
        (Hang("Boom"), HUNG, "timeout"),
        (Hang(), CRASHED, "other-failure"),
        (WrongResult(), {"reports": WRONG}, "symptom"),
        (WrongResult(), {"reports": RIGHT[:1]}, "wrong-result"),
        (WrongResult(), {}, "clean"),
    ],
)
def test_outcome(symptom, changes, outcome):
    assert assess(replace(HEALTHY, **changes), symptom).outcome == outcome


@pytest.mark.parametrize("name", sorted(READBACK.keys() - {"host_swap"}))
@pytest.mark.parametrize("instead", ["missing", "different"])
def test_any_limit_that_was_not_in_force_makes_the_run_invalid(name, instead):
    value = READBACK[name]
    seen = {key: found for key, found in READBACK.items() if key != name}
    if instead == "different":
        other = {type(None): 1, bool: False, list: [], dict: {"nofile": [9, 9]}}
        seen[name] = other[type(value)] if type(value) in other else value + MIB
    finding = assess(replace(HEALTHY, readback=seen, **CRASHED), Crash("Boom"))
    assert finding.outcome == Outcome.INVALID
    assert finding.detail.count("should be") == 1


def test_swap_is_off_on_a_host_that_has_none():
    record = replace(HEALTHY, readback={**READBACK, "swap": None, "host_swap": 0})
    assert assess(record, Hang()).outcome == Outcome.CLEAN


@pytest.mark.parametrize(
    ("result", "expected", "right"),
    [
        (1.00001, 1.0, True),
        (1, 1.0, True),
        ({"a": [1e-9], "b": "x"}, {"b": "x", "a": [0.0]}, True),
        (1.001, 1.0, False),
        (1_000_001, 1_000_000, False),
        ([1.0], [1.0, 2.0], False),
        ({"a": 1}, {"a": 1, "b": 2}, False),
        (True, 1, False),
        ("1", 1, False),
        (10**400, 1.0, False),
        *((empty, empty, False) for empty in (None, [], {}, "", [None])),
    ],
)
def test_a_result_has_to_match_something(result, expected, right):
    reports = (RIGHT[0], RankReport(1, result, expected, tolerance=1e-4))
    outcome = assess(replace(HEALTHY, reports=reports), Hang()).outcome
    assert outcome == (Outcome.CLEAN if right else Outcome.WRONG_RESULT)


def test_a_noisy_run_must_equal_the_control_to_the_last_bit():
    nearly = (RIGHT[0], RankReport(1, [1.0 + 1e-12], [1.0], tolerance=1e-4))
    noisy = replace(HEALTHY, log=BOOM)
    assert assess(noisy, Noise("Boom"), HEALTHY).outcome == Outcome.NOISY
    assert assess(replace(noisy, reports=nearly), Noise("Boom"), HEALTHY).outcome == "wrong-result"


def test_another_failure_quotes_its_cause_and_not_the_cascade():
    log = "RuntimeError: Caught KeyError in a worker\nKeyError: 'label'\nChildFailedError: rank 0"
    finding = assess(replace(HEALTHY, exit_code=1, log=log), Crash("Boom"))
    assert finding.detail == "exit 1: KeyError: 'label'"


RECORDS = st.builds(
    NodeRecord,
    spec=st.just(SPEC),
    readback=st.sampled_from([READBACK, READBACK, {}, None]),
    exit_code=st.sampled_from([0, 0, 1, -9, None]),
    timed_out=st.booleans(),
    lost=st.sampled_from([None, None, "gone"]),
    oom_kills=st.sampled_from([None, 0, 1]),
    reports=st.sampled_from([RIGHT, WRONG, RIGHT[:1], ()]),
    log=st.sampled_from(["", BOOM]) | st.text(),
)
SYMPTOMS = [Crash("Boom"), Crash(evidence="oom-kill"), Noise("Boom"), Hang(), WrongResult()]


@given(RECORDS, st.sampled_from(SYMPTOMS))
def test_only_a_whole_and_right_run_under_its_limits_is_clean_or_noisy(record, symptom):
    outcome = assess(record, symptom).outcome
    whole = record.exit_code == 0 and not (record.timed_out or record.lost or record.oom_kills)
    healthy = whole and record.readback == READBACK and record.reports == RIGHT
    assert (outcome in (Outcome.CLEAN, Outcome.NOISY)) == healthy
    assert (outcome == Outcome.INVALID) == (record.readback != READBACK or bool(record.lost))
