"""No report is green unless the exit code is 0, and no ending shows a traceback."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sample_reports import results

from harness.cli.ending import Ending
from harness.cli.outputs import Outputs
from harness.cli.run import run
from harness.core.errors import HarnessError, HostError
from harness.host import paths
from harness.reports.exits import TRACEBACKS
from harness.reports.summary import summarise
from harness.reproduce.reproducer import Reproducer
from harness.results.document import ScenarioEntry, ShardEntry
from harness.results.reading import read_results
from harness.results.result import Status, Verdict
from harness.results.results_file import to_json
from support import COMMAND, NO_ENGINE, declare

REPORTS = {"junit": "a.xml", "markdown": "a.md", "html": "a.html"}
ERRORS = [
    HostError("it went away", ""),
    OSError(28, "full"),
    BrokenPipeError(),
    KeyboardInterrupt(),
]


def greens():
    """Of each report that is there, whether a reader would take it for a success."""
    tests = {
        "a.xml": lambda text: (
            not any(
                ElementTree.fromstring(text).findall(f".//{tag}") for tag in ("error", "failure")
            )
        ),
        "a.md": lambda text: not text.startswith(("### ❌", "### ❓")),
        "a.html": lambda text: "banner fail" not in text and "banner cannot-tell" not in text,
    }
    return [test(Path(name).read_text()) for name, test in tests.items() if Path(name).exists()]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    verdicts=st.lists(st.sampled_from(["reproduced", "unsupported"]) | st.sampled_from(Verdict)),
    shard=st.sampled_from([None, ShardEntry(index=1, count=2)]),
    step=st.sampled_from([None, "work", "first", "show", "code", "json", *REPORTS]),
    error=st.sampled_from([*ERRORS, ZeroDivisionError()]),
)
def test_every_report_is_green_just_if_the_exit_code_is_0(verdicts, shard, step, error):
    document = replace(results(**{f"s{i}": one for i, one in enumerate(verdicts[:3])}), shard=shard)
    files = {"json": "a.json", **REPORTS}
    outputs = Outputs(**{name: "/dev/full" if name == step else files[name] for name in files})
    for name in files.values():
        Path(name).unlink(missing_ok=True)
    ending, shown = Ending(outputs), []

    def take(name):
        if name == step:
            raise error

    with ending:
        take("work")
    with pytest.raises((typer.Exit, HarnessError, type(error))) as ended:
        ending.conclude(
            summarise([document]),
            {outputs.json: document},
            first=lambda: take("first"),
            show=lambda report: take("show") or shown.append(not report.status.is_problem),
            code=3 if step == "code" else None,
        )
    is_success = getattr(ended.value, "exit_code", None) == 0
    assert not (step and is_success)
    assert [*greens(), *shown] == [is_success] * (3 if step in ("show", *REPORTS) else 4)


@pytest.mark.parametrize(
    ("verdict", "options", "words"),
    [
        (Verdict.MITIGATED, {"memory": "1g", "json_file": "a.json"}, "fix was not tried on mine"),
        (Verdict.UNSUPPORTED, {"shard": "1/2"}, "no scenario was judged"),
    ],
)
def test_what_run_alone_finds_wanting_is_in_its_reports(verdict, options, words, monkeypatch):
    declare()
    entry = ScenarioEntry(id="mine", verdict=verdict, reason="why", runs=())
    monkeypatch.setattr(Reproducer, "judge_all", lambda *_: (one for one in [entry]))
    with pytest.raises(typer.Exit) as ended:
        run(["mine"], target=[f"env:{sys.prefix}"], **REPORTS, **options)
    assert (ended.value.exit_code, greens()) == (3, [False] * 3)
    assert words in Path("a.xml").read_text()
    if "json_file" in options:
        assert summarise([read_results(Path("a.json"))]).status == Status.CANNOT_TELL


def in_shell(line, **env):
    """`line` has "$@" for the command."""
    Path("green.json").write_text(to_json(results(a="reproduced")))
    done = subprocess.run(
        ["sh", "-c", line, "sh", *COMMAND],
        env={**os.environ, **NO_ENGINE, TRACEBACKS: "", **env},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "Traceback" not in done.stderr
    assert "Exception ignored" not in done.stderr
    return done


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ('"$@" report green.json --html /dev/stdout >&-', 2, "standard output is closed"),
        ('"$@" report green.json --junit a.xml <&- >&- 2>&-', 0, ""),
        ('"$@" report green.json --junit a.xml >/dev/full', 3, "No space left"),
        ('"$@" triage - <&-', 0, ""),
        ('mkdir gone; cd gone; rmdir ../gone; "$@" run', 3, "working folder has been deleted"),
    ],
)
def test_a_hostile_shell_gets_words(line, code, words):
    done = in_shell(line)
    assert (done.returncode, words in done.stderr) == (code, True), done.stderr
    assert greens() == [code == 0] * ("a.xml" in line)


def test_a_closed_pipe_is_no_verdict_and_leaves_no_green_report():
    Path("green.json").write_text(to_json(results(a="reproduced")))
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        words = [*COMMAND, "report", "green.json", "--markdown=a.md"]
        done = subprocess.run(words, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr, greens()) == (141, b"", [False])


def test_a_bug_is_no_verdict_and_shows_its_traceback_only_on_request():
    program = "from harness import cli; cli.app = lambda **_: 1 / 0; cli.main()"
    done = in_shell(f'"$1" -c "{program}"')
    assert (done.returncode, "unexpected ZeroDivisionError at" in done.stderr) == (3, True)
    assert "Traceback" in in_shell(f'"$1" -c "{program}" 2>&1', **{TRACEBACKS: "1"}).stdout


def test_a_user_with_no_home_is_told_what_to_set(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 1_999_999_999)
    with pytest.raises(HostError, match="Set HOME or XDG_CACHE_HOME"):
        paths.cache()
