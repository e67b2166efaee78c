"""Invocations on one host share its room."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier, Event

import pytest

from harness.core.errors import Cancelled
from harness.runner import admission, tickets
from harness.runner.admission import QUEUE_FOLDER, admitted
from harness.runner.claims import WHOLE_HOST, Claim, Room
from support import ROOT, wait_until

ROOM, SMALL = Room(memory=10, cpus=1, jobs=8), Claim(1, 1)
OTHER = f"""
import sys, threading, pathlib
sys.path.insert(0, {str(ROOT)!r})
from harness.runner.admission import admitted
from harness.runner.claims import Claim, Room
with admitted({WHOLE_HOST}, {ROOM}, pathlib.Path("other"), threading.Event()):
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _speaking_at_once(monkeypatch):
    monkeypatch.setattr(admission, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(admission, "_told_of", set())


@pytest.fixture
def queue():
    return Path(os.environ[QUEUE_FOLDER], "ddp-harness-queue")


@pytest.fixture
def start():
    """Queues a run that ends as soon as it is admitted. Returns its future and what it says."""
    cancels = []

    def start(name, claim=SMALL, room=ROOM, cancel=None):
        said = []
        cancels.append(cancel := cancel or Event())

        def enter():
            with admitted(claim, room, Path(name), cancel, said.append):
                pass

        return pool.submit(enter), said

    with ThreadPoolExecutor(16) as pool:
        yield start
        for cancel in cancels:
            cancel.set()


@pytest.fixture
def other():
    """Another process, which wants the whole host."""
    processes = []

    def other():
        processes.append(subprocess.Popen([sys.executable, "-c", OTHER], stdin=subprocess.PIPE))
        return processes[-1]

    yield other
    for process in processes:
        with process:
            process.kill()


def running(claim=WHOLE_HOST, name="first"):
    return admitted(claim, ROOM, Path(name), Event())


def states(queue):
    return sorted(one.is_running for one in tickets.seen_in(queue))


def test_a_run_says_whom_it_waits_for_and_goes_on_when_that_is_killed(start, other, queue):
    process = other()
    wait_until(lambda: states(queue) == [True])
    run, said = start("mine")
    wait_until(lambda: said)
    assert not run.done()
    process.kill()
    run.result(60)
    assert [f"(process {process.pid})" in line for line in said] == [True]
    assert not queue.exists()


@pytest.mark.parametrize("is_running", [True, False])
def test_a_suspended_invocation_holds_nobody_up(start, other, queue, is_running):
    process = first = other()
    wait_until(lambda: states(queue) == [True])
    if not is_running:
        process = other()
        wait_until(lambda: states(queue) == [False, True])
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    if not is_running:
        first.communicate()
    [ticket] = queue.iterdir()
    os.utime(ticket, (0, 0))
    start("mine")[0].result(60)
    assert ticket.exists()


def test_a_run_that_lives_keeps_its_ticket_fresh(queue, monkeypatch):
    monkeypatch.setattr(tickets, "_TOUCH_SECONDS", 0.01)
    with running():
        os.utime(next(queue.iterdir()), (0, 0))
        wait_until(lambda: not next(tickets.seen_in(queue)).is_suspended)


def test_a_harness_that_a_run_starts_does_not_wait_for_that_run(other):
    with running():
        process = other()
        process.communicate(timeout=60)
    assert process.returncode == 0


def test_only_another_invocation_is_given_up_on_and_only_once(start, monkeypatch, queue):
    monkeypatch.setenv("DDP_HARNESS_QUEUE_TIMEOUT", "0.01")
    with running():
        run, said = start("mine")
        run.result(60)
        assert "going on beside" in said[-1]
        run, said = start("mine")
        run.result(60)
        assert not said
    with running(name="mine"):
        own, said = start("mine")
        wait_until(lambda: states(queue) == [False, True])
        start("third")[0].result(60)
        assert (own.done(), said) == (False, [])


def test_a_small_run_does_not_pass_a_large_one_and_can_be_cancelled(start):
    cancel = Event()
    with running(SMALL):
        start("fits")[0].result(60)
        large, said = start("large", WHOLE_HOST)
        wait_until(lambda: said)
        admission._told_of.clear()
        small, said = start("small", cancel=cancel)
        wait_until(lambda: said)
        cancel.set()
        assert isinstance(small.exception(60), Cancelled)
        assert not large.done()
    large.result(60)


def test_of_those_that_come_at_once_one_has_the_host_at_a_time(queue):
    together, inside, most = Barrier(8), set(), []

    def enter(name):
        together.wait()
        for _ in range(3):
            with running(name=name):
                inside.add(name)
                states(queue)  # lets the other threads run
                most.append(len(inside))
                inside.remove(name)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(enter, "abcdefgh"))
    assert most == [1] * 24


def test_a_cluster_and_another_engine_have_rooms_of_their_own(start, monkeypatch):
    with running():
        start("cluster", room=ROOM._replace(is_shared=False))[0].result(60)
        monkeypatch.setenv("DOCKER_HOST", "tcp://127.0.0.1:1")
        start("remote")[0].result(60)


def test_any_user_can_join_the_queue_and_what_else_is_in_it_does_no_harm(start, queue):
    with running(SMALL):
        modes = [path.stat().st_mode & 0o7777 for path in (queue, *queue.iterdir())]
        assert modes == [0o1777, 0o644]
        os.mkfifo(queue / "a-b-1-1-1-1-1.claim")
        (queue / "a-b-2-1-1-1-1.claim").mkdir()
        (queue / "odd.claim").touch()
        start("mine")[0].result(60)


@pytest.mark.parametrize("spoil", [Path.touch, lambda path: path.symlink_to(Path.cwd())])
def test_where_the_queue_cannot_be_used_an_invocation_has_its_own(queue, spoil):
    queue.parent.mkdir()
    spoil(queue)
    with running():
        assert states(Path("first/.running")) == [True]
