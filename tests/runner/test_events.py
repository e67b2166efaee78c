"""What comes out of a container is data, whatever its size and shape. No container is started."""

import json
import re
from contextlib import nullcontext
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import mutated

from harness.core.facts import Facts
from harness.core.limits import Limits
from harness.core.log import first_match
from harness.core.sizes import MIB
from harness.core.spec import NodeSpec, Spec
from harness.core.typed_json import Misshapen
from harness.diagnosis.cause import diagnose
from harness.diagnosis.outcome import Outcome, assess
from harness.diagnosis.triage import likeliest
from harness.diagnosis.watchlist import watchlist
from harness.inside.kernel import ULIMITS
from harness.inside.reading import REACH
from harness.results.excerpt import run_of
from harness.runner import events, execute
from harness.runner.capped_log import HEAD, TAIL, CappedLog
from harness.runner.launchers import Start
from harness.runner.probed import facts_of
from harness.runtimes.protocol import Output
from harness.scenario import catalogue
from harness.scenario.cases import CONTROL
from harness.scenario.declaration import Workload
from harness.scenario.symptom import Crash, Hang
from support import capped

KNOWN = [entry.scenario for entry in catalogue.built_in()]
SPEC = NodeSpec(target="", runtime="", limits=Limits(), command=(), deadline=9, patience=3)
READBACK = {
    "ulimits": {name: [-1, -1] for name in ULIMITS},
    "capabilities": SPEC.limits.capabilities,
    "host_swap": 0,
    "ptrace_scope": None,
    "oom_killer": True,
    "seccomp": True,
}
REPORT = {"rank": 0, "result": [1.0], "expected": [1.0], "tolerance": 0.001}
LIMITS = {"event": "limits", "readback": READBACK}
END = {
    "event": "end",
    "exit_code": 0,
    "oom_kills": 0,
    "memory_limit_hits": 0,
    "pids_limit_hits": 0,
    "peak_memory": 1,
    "unread_report": None,
    "reports": [json.dumps(REPORT)],
}
STREAM = [
    LIMITS,
    {"event": "log", "data": "ValueError: one\n"},
    {"event": "sample", "sample": [0.1, 0, None]},
    {"event": "look", "ready": 1, "chance": 9.0},
    {"event": "point", "name": "step-1"},
    {"event": "frozen"},
    {"event": "stacks", "text": "Process 7"},
    END,
]
PROBED = {
    "python": "/bin/python3",
    "user_base": "/root/.local",
    "mpirun": "/bin/mpirun",
    "users": {"root": [0, 0]},
    "groups": {"root": 0},
    "features": ["mpi", "openmpi"],
    "versions": {"openmpi": "4.1.6"},
    "settings": {"UCX_TLS": "all"},
    "baked": [{"name": "UCX_TLS", "place": "ENV", "read": None}],
}
VADER = re.compile(r"Read -1, expected \d+, errno = ?1\b")
SYMPTOM = "Read -1, expected 4096, errno = 1"


@pytest.fixture(autouse=True)
def _capped():
    with capped(seconds=60, memory=100 * MIB):
        yield


def executed(receive):
    job = SimpleNamespace(receive=receive, ask=lambda *_: None, cut_off=None)
    runtime = SimpleNamespace(submit=lambda *_: nullcontext(job))
    return execute.execute(runtime, {"": None}, Spec((SPEC,)))


def recorded(*stream):
    pieces = (one if isinstance(one, bytes) else json.dumps(one).encode() + b"\n" for one in stream)
    return executed(lambda _: Output(0, next(pieces, b"")))


def reporting(**fields):
    return recorded(LIMITS, {**END, "reports": [json.dumps({**REPORT, **fields})]})


def kept(*pieces, watched=(VADER,)):
    log = CappedLog(watched)
    for piece in pieces:
        log.add(piece.encode())
    return log.text()


def flood(unit, size=MIB + MIB // 2):
    return unit * (size // len(unit))


def test_a_log_of_ordinary_size_is_kept_whole():
    assert kept(text := flood("step 1\n", HEAD + TAIL)) == text


@pytest.mark.parametrize("filler", ["step 7\n", "7%\r", "7 ", "x", "\0", "é\x1b[0m"], ids=ascii)
def test_a_flood_keeps_its_head_its_tail_and_the_symptom(filler):
    middle = flood(filler, 2 * MIB)
    text = kept("first\n", middle, f" \x1b[31m{SYMPTOM}\x1b[0m ", middle, "\nlast")
    assert len(text.encode()) < 2.5 * MIB
    assert text.startswith("first\n")
    assert text.endswith("\nlast")
    assert re.search(r"\n\[ddp-harness: [\d.]+ MiB of output was dropped here, but for", text)
    assert text.count(SYMPTOM) == 1


@pytest.mark.parametrize("cut", [HEAD, HEAD + MIB // 4])
@pytest.mark.parametrize("before", [1, 12, len(SYMPTOM)])
def test_a_cut_neither_splits_a_symptom_nor_makes_one(cut, before):
    for line, found in ((SYMPTOM, True), (SYMPTOM + "4", False)):
        text = kept("x" * (cut - before), f"{line} ", flood("x"))
        assert bool(first_match([VADER], text.splitlines())) == found


def test_what_is_kept_stays_in_order_and_is_kept_once():
    lines = ["OSError: [Errno 14] Bad address", "CUDA error: invalid device ordinal", SYMPTOM]
    middle = "".join(f"{line}\n" for line in lines) * 3
    text = kept(
        flood("step\n"), middle, flood("step\n"), middle, flood("step\n"), watched=watchlist(KNOWN)
    )
    assert [line for line in text.splitlines() if line in lines] == lines


@pytest.mark.parametrize("place", range(2 * REACH - 40, 2 * REACH + 1, 7))
def test_a_long_line_matches_as_a_short_one_does(place):
    line = "x" * place + SYMPTOM
    assert SYMPTOM in first_match([VADER], [f"{line} {'y' * 9000}"])[:200]
    assert first_match([VADER], [f"{line}4{'y' * 9000}"]) is None
    assert first_match([re.compile("errno = 1$")], [f"{line} {'y' * 9000}"]) is None


@pytest.mark.parametrize(
    "unit",
    ["the following exception ", "cma_ep.c:1 process_vm_readv ", "socket has failed to bind "],
)
def test_a_very_long_line_is_judged_soon(unit):
    line = "Operation not permitted; Address already in use " + flood(unit, MIB // 2)
    log = {"event": "log", "data": line}
    record = recorded(LIMITS, log, {**END, "exit_code": 1})
    with capped(seconds=10):
        run = run_of(CONTROL, record, diagnose(record, None, KNOWN, likeliest).finding, "log")
    assert (run.outcome, len(run.detail) < 500) == (Outcome.OTHER_FAILURE, True)


def test_a_line_without_end_goes_to_the_log():
    record = recorded(LIMITS, b'{"', *[b"x" * MIB] * 10, b"\n", END)
    assert (assess(record, Crash("unseen")).outcome, len(record.log) < 3 * MIB) == (
        Outcome.CLEAN,
        True,
    )


def test_endless_samples_are_thinned_and_keep_their_peaks(monkeypatch):
    monkeypatch.setattr(events, "MOST_SAMPLES", 400)
    rows = ([i, 9 * (i == 77), 8 * (i == 333)] for i in range(3000))
    record = recorded(LIMITS, *({"event": "sample", "sample": row} for row in rows), END)
    assert len(record.lead.samples) <= 400
    assert {(77, 9, 0), (333, 0, 8), (2999, 0, 0)} <= set(record.lead.samples)


def test_endless_stacks_are_cut():
    part = {"event": "stacks", "text": "x" * MIB}
    assert len(recorded(LIMITS, *[part] * 5).stacks) == 2 * MIB


@pytest.mark.parametrize(
    "event",
    [
        {"event": "old-python"},
        {**LIMITS, "readback": {**READBACK, "seccomp": False}},
        {"event": "sample", "sample": [0, "full", 0]},
        {"event": "log", "data": "\u20ac"},
        {"event": "look", "ready": "all", "chance": 1},
        {"event": "point", "name": ["step-1"]},
        {**END, "exit_code": 1e300},
        {**END, "exit_code": True},
        {**END, "reports": ["{}"] * 5000},
        {"event": "end", "exit_code": 1},
        b'{"event": ' + b"[" * 100_000 + b"\n",
    ],
    ids=lambda event: str(event)[:30],
)
def test_a_misplaced_or_misshapen_event_is_only_a_line_of_the_log(event):
    record = recorded(LIMITS, event, END)
    assert record.log.startswith('{"event": ')
    assert assess(record, Crash("unseen")).outcome == Outcome.CLEAN


def test_a_run_that_ended_while_the_harness_was_suspended_has_not_timed_out(monkeypatch):
    waiting = [json.dumps(event).encode() + b"\n" for event in (LIMITS, END)]
    an_hour_passes = SimpleNamespace(monotonic=lambda: 0 if len(waiting) == 2 else 3600)
    monkeypatch.setattr(execute, "time", an_hour_passes)
    assert assess(executed(lambda _: Output(0, waiting.pop(0))), Hang()).outcome == Outcome.CLEAN


def test_an_end_with_no_limits_read_back_is_not_clean():
    assert assess(recorded(END), Crash("unseen")).outcome == Outcome.INVALID


@pytest.mark.parametrize(
    "fields",
    [
        {"tolerance": "inf"},
        {"tolerance": 10**400},
        {"rank": False},
        {"rank": 0.5},
        {"result": json.loads("[" * 40 + "]" * 40)},
    ],
    ids=lambda fields: str(fields)[:20],
)
def test_a_damaged_result_is_wrong_even_beside_a_good_one(fields):
    end = {**END, "reports": [*END["reports"], json.dumps({**REPORT, **fields})]}
    outcome, detail = assess(recorded(LIMITS, end), Crash("unseen"))
    assert outcome == Outcome.WRONG_RESULT
    assert detail.startswith("exit 0, but a result is damaged: ")


@settings(max_examples=80)
@given(mutated(STREAM), mutated(REPORT), st.booleans())
def test_any_stream_gives_a_record_that_can_be_judged_and_saved(stream, report, as_report):
    record = reporting(**report) if as_report else recorded(*stream)
    run = run_of(CONTROL, record, assess(record, Hang()), "log")
    assert all(text.replace("\t", "").isprintable() for text in (run.detail, *run.lines))
    json.dumps(asdict(record), ensure_ascii=False).encode()


@settings(max_examples=80)
@given(mutated(PROBED))
def test_any_probe_is_refused_or_gives_facts_that_can_be_used(result):
    record = reporting(result=result)
    try:
        facts = facts_of(record.lead) if record.lead.reports else Facts(python="")
    except Misshapen as error:
        facts = Facts(python="", versions={"refusal": str(error)})
    launcher = "mpirun" if "mpi" in facts.features else "plain"
    start = Start(workload=Workload("w.py", launcher=launcher), facts=facts)
    start.command([]), start.environment(Limits())
    facts.ids_of("root:root"), facts.ids_of("0")
    shown = [*facts.features, *facts.versions, *facts.versions.values(), *facts.settings.values()]
    shown += [text for one in facts.baked for text in (one.name, one.place)]
    assert all(len(text) <= 200 and text.replace("\t", "").isprintable() for text in shown)
