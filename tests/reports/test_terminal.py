import io
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import example, given
from rich.console import Console
from rich.text import Text
from sample_reports import ALL_MARKUP, ERROR, any_text, filled_with, ordinary, plain_lines, results

from harness.reports.printable import printable
from harness.reports.terminal import print_report


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[1;31mError\x1b[0m", "Error"),
        ("\x1b[2J\0\u202e\ud800", r"\x1b[2J\x00\u202e\ud800"),
        ("10%\r20%\r\ndone\n", "10%\n20%\ndone"),
        ("\tcafé █ \\n", "\tcafé █ \\n"),
    ],
)
def test_what_cannot_be_printed_is_spelt_out(text, shown):
    assert printable(text) == shown


def test_the_verdict_comes_first_and_the_closing_sections_last():
    lines = plain_lines(ordinary())
    assert lines[:13] == [
        "[fail] Do not ship",
        "",
        "Cause",
        "  [fail] Add to `compose.yaml`",
        "      services:",
        "        trainer:",
        "          shm_size: 1g",
        "",
        "trainer:2 (1): torch 2.8.0",
        "  [pass] shm: reproduced: why shm",
        "      control  clean     2.5s",
        f"      fault    symptom   2.5s  {ERROR}",
        "  [skip] cma: not-applicable: why cma",
    ]
    assert lines[-2:] == ["Not tested", "  GPUs"]


def test_a_line_that_the_reason_quotes_is_not_repeated():
    old = results(shm="failed")
    quoting = replace(old, scenarios=(replace(old.scenarios[0], reason=f"full: {ERROR}"),))
    assert "      fault    symptom   2.5s" in plain_lines(replace(ordinary(), results=[quoting]))


@given(any_text)
@example(ALL_MARKUP)
def test_a_terminal_gets_our_colours_and_otherwise_only_text(text):
    report, screen = filled_with(text), io.StringIO()
    print_report(report, Console(file=screen, force_terminal=True, color_system="standard"))
    lines = plain_lines(report)
    assert all(line.expandtabs().isprintable() for line in lines)
    assert "\x1b[1;31m[fail]" in screen.getvalue()
    assert Text.from_ansi(screen.getvalue()).plain.split() == " ".join(lines).split()


def test_the_lines_for_pytest_need_none_of_the_libraries():
    code = "import sys, harness.reports.terminal, harness.reports.summary; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"rich", "typer", "pydantic", "jinja2"}.isdisjoint(modules)
