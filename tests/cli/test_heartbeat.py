"""No long work is silent."""

import queue
import re
import threading
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from harness.cli import app, triage
from harness.host import progress


@pytest.fixture
def lines(monkeypatch):
    said, tell = queue.Queue(), progress.to_stderr
    monkeypatch.setattr(progress, "_SHORTEST_SECONDS", 0.01)
    monkeypatch.setattr(progress, "to_stderr", lambda text: (tell(text), said.put(text)))
    return said


def test_a_silent_command_says_what_it_does_on_standard_error_alone(lines, monkeypatch, tmp_path):
    (log := tmp_path / "job.log").write_text("all is well\n")
    opened = triage.opened

    def slowly(file):
        while "job.log" not in lines.get(timeout=30):
            pass
        return opened(file)

    monkeypatch.setattr(triage, "opened", slowly)
    done = CliRunner().invoke(app, ["triage", str(log)], catch_exceptions=False)
    assert re.search(r"ddp-harness: still reading the logs after \d+ s: \S+job.log \(", done.stderr)
    assert "still reading" not in done.stdout


def test_a_wait_is_named_only_while_it_lasts(lines):
    @contextmanager
    def door():
        assert ": one fault, waiting for room (" in next_line()
        yield

    def next_line():
        with progress.heartbeat("working"):
            line = lines.get(timeout=30)
        lines.queue.clear()
        return line

    with progress.during("one fault"), progress.awaited("room", door()):
        assert ": one fault (" in next_line()
    assert re.fullmatch(r"still working after \d+ s", next_line())


def test_it_ends_with_the_work_though_the_output_waits_on_a_pager():
    before = {*threading.enumerate()}
    with progress.heartbeat("working"):
        (thread,) = {*threading.enumerate()} - before
        progress.hush()
        thread.join(30)
        assert not thread.is_alive()
