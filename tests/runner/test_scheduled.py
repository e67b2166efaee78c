"""A runtime can be a scheduler: with a queue, no standard input, and a confinement of its own.

The one here is runc behind those three restrictions.
"""

import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from harness import Conditions, Crash, Hang, Scenario, Workload
from harness.core.errors import Unsupported
from harness.diagnosis.outcome import assess
from harness.host.progress import to_stderr
from harness.runner import execute
from harness.runner.runner import Runner
from harness.runner.store import Store
from harness.runtimes.protocol import Output, Queued
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import with_patience
from harness.targets.stack import Stack
from support import BARE

DEADLINE = 3


class Scheduler:
    name = "scheduler"
    confinement = "runtime"
    capacity = None

    def __init__(self, runc, folder):
        self.obstacles, self.prepare = runc.obstacles, runc.prepare
        self.queue_seconds = 0
        self._runc, self._folder = runc, folder

    @contextmanager
    def submit(self, nodes, lifetime):
        (node,) = nodes
        (self._folder / "input").write_bytes(node.payload)
        tree = replace(node.filesystem, folders={**node.filesystem.folders, "/spool": self._folder})
        limits = replace(node.spec.limits, cap_drop=("CHOWN", "NET_RAW"), seccomp=False)
        command = ["sh", "-c", 'exec "$@" </dev/null', "sh", *node.command, "/spool/input"]
        start = self._runc.start(tree, limits, command, lifetime)
        self._container, self._begin = None, start.__enter__
        self._turn = time.monotonic() + self.queue_seconds
        try:
            yield self
        finally:
            start.__exit__(None, None, None)

    def receive(self, timeout):
        if time.monotonic() < self._turn:
            time.sleep(timeout)
            return Queued("Resources")
        self._container = self._container or self._begin()
        return Output(0, self._container.receive(timeout))

    def ask(self, node, request):
        with (self._folder / "input").open("a") as file:
            print(request, file=file)

    def cut_off(self, node):
        return False


@pytest.fixture
def scheduler(runc, bare, tmp_path):
    (tmp_path / "spool").mkdir()
    return Scheduler(runc, tmp_path / "spool")


def run(scheduler, script, case=None, patience=None, deadline=60, said=to_stderr):
    case, workload = case or Conditions(), Workload(ranks=1, deadline=deadline)
    fields = {"fault": case, "symptom": Hang(), "fixes": {"a": case}, "workload": workload}
    scenario = Scenario(id="a", title="A", **fields)
    runner = Runner(Stack(BARE, said), scheduler, Store(Path("r/r")), [scenario], progress=said)
    runner.facts  # noqa: B018  # the probe is not what is to wait
    if deadline == DEADLINE:
        scheduler.queue_seconds = DEADLINE + 1
    loaded = LoadedScenario(
        scenario, Path(), {"workload.py": f"from harness.inside import job\n{script}"}
    )
    return runner.run(loaded, with_patience(case, patience), None, 0)


def test_time_in_the_queue_is_shown_and_is_not_the_runs(scheduler, monkeypatch):
    monkeypatch.setattr(execute, "GRACE_SECONDS", 0.5)
    said = []
    record = run(scheduler, "job.report(1, expected=1)", deadline=DEADLINE, said=said.append)
    assert (assess(record, Hang()), record.seconds < DEADLINE) == (("clean", ""), True)
    assert said == ["waiting in the queue: Resources"]


def test_a_request_reaches_a_job_that_has_no_standard_input(scheduler):
    record = run(scheduler, "import signal\njob.ready()\nsignal.pause()", patience=0.25)
    assert (assess(record, Hang("pause")), record.lead.stuck) == (
        ("symptom", "signal.pause()"),
        True,
    )


def test_of_its_confinement_only_what_a_case_names_is_read_back(scheduler):
    outcome, detail = assess(run(scheduler, "", Conditions(deny_syscalls=["ptrace"])), Crash("x"))
    assert (outcome, detail) == ("invalid", "denied system calls should be ['ptrace'], but is []")


def test_a_fault_of_the_network_is_unsupported_on_a_network_that_is_not_ours(scheduler):
    runner = Runner(Stack(BARE, to_stderr), scheduler, Store(Path("r/r")), [])
    for case in (Conditions(mtu=9000), Conditions(on={1: Conditions(cut_off_at="step")})):
        with pytest.raises(Unsupported, match="has a network of its own"):
            runner.check(case)
