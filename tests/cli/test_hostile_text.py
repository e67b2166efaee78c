"""Every command, on a scenario, a job file and a log whose text is meant to be obeyed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from sample_reports import ALL_MARKUP, MARKUP
from terminals import on_a_terminal

from harness.core.facts import Facts
from harness.export.image import ExportedImage
from harness.export.reproducer import reproducer
from harness.reports.printable import printable
from harness.scenario import catalogue
from support import BARE, COMMAND, declare

SMALL = f"stack:{BARE}"
TEXT = (
    "Boom \x1b[2J\x1b]8;;https://a.invalid\x07 \x9b1m \u202e [bold red]marked[/] ##[error]a"
    "\n::error::b\r  ::add-mask::c\n```\n<script>d</script> | [e](https://a.invalid) ##vso[task.f]"
)
FOLDER = "odd\x1b[2J\u202e\n::error::a"
OBEYED = re.compile(r"(?m)[^\S \t\n]|[\0-\b\x0e-\x1f\x7f-\x9f\u202e]|^\s*::\w|##(vso)?\[")
SCRIPT = f"""
    from harness.inside import job
    print("ValueError:", {TEXT!a}.replace("\\n", " "), "\\n", {TEXT!a})
    raise SystemExit(1)
"""
JOB = ["--profile", f"{FOLDER}/job.json", "--command", f"printf %s '{TEXT}'; exit 1"]
OWN = ["--scenarios", FOLDER]
PYTEST = [sys.executable, "-m", "pytest", "-rA", "-p", "no:cacheprovider"]
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def declared(text, name="mine", parent=FOLDER, script=SCRIPT):
    words, env = repr(f"{text}."), {"NOTE": text.replace("\0", "").replace("\ud800", "")}
    return declare(
        name,
        script,
        parent,
        **dict.fromkeys(("title", "mechanism", "confirm", "caveat", "stand_in"), words),
        sources=f"[Source({words}, {words})]",
        symptom=f"Crash({'Boom' + re.escape(text.partition(chr(10))[0])!r})",
        fault=f"Conditions(shm='4m', env={env!r})",
        fixes=f"{{'more': Fix({words}, Conditions(shm='64m', env={env!r}))}}",
    )


@pytest.fixture(autouse=True)
def _project(_in_an_empty_folder):
    declared(TEXT)
    service = {"shm_size": "64m", "environment": {"NOTE": TEXT}, "command": ["echo", TEXT]}
    Path(FOLDER, "job.json").write_text(json.dumps({"services": {"train": service}}))
    Path(FOLDER, "job.log").write_text(f"ValueError: {TEXT}\n")


def shown_by(*words, program=COMMAND):
    done = subprocess.run([*program, *words], capture_output=True, timeout=300)
    shown = (done.stdout + done.stderr).decode()
    assert not OBEYED.search(shown), shown
    return shown


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["list", *OWN], "[bold red]marked[/]"),
        (["show", "mine", "--for", "compose", *OWN], "[bold red]marked[/]"),
        (["triage", f"{FOLDER}/job.log", f"{FOLDER}/job.json", *OWN], "Boom"),
        (["profile", f"{FOLDER}/job.json"], "NOTE"),
        (["export", "mine", f"{FOLDER}/out", *OWN], "wrote odd"),
        (["list", "an" + TEXT], "Boom"),
        (["report", f"{FOLDER}/absent.json"], "odd"),
    ],
    ids=["list", "show", "triage", "profile", "export", "usage", "error"],
)
def test_a_command_that_runs_nothing_prints_only_text(words, said):
    assert said in shown_by(*words)


@pytest.mark.usefixtures("bare")
@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["run", "mine", "--target", SMALL, *OWN],
        ["gate", SMALL, "--only", "command", *JOB],
        ["diagnose", SMALL, *JOB],
        ["compare", SMALL, SMALL, "--only", "command", *JOB],
    ],
    ids=lambda words: words[0],
)
def test_nor_does_one_that_runs_a_job_or_one_that_reads_its_results(words):
    shown_by(*words, "--json", "r.json", "--markdown", "r.md")
    assert "Boom" in Path("r.json").read_text()
    page = Path("r.md").read_text()
    assert not OBEYED.search(page)
    assert not re.search("<(script|a) ?", MARKDOWN.render(page))
    if words[0] in ("run", "gate"):
        assert "Boom" in shown_by("report", "r.json")
        shown_by("merge", "r.json")


@pytest.mark.usefixtures("bare")
@pytest.mark.slow
def test_nor_do_size_and_pytest_and_a_terminal_still_has_our_colours():
    assert "records:" in shown_by("size", "shm", "--target", SMALL, *JOB)
    declared(TEXT, parent="plain")
    assert "Boom" in shown_by("plain", "--target", SMALL, program=PYTEST)
    _, shown = on_a_terminal([*COMMAND, "run", "mine", "--target", SMALL, *OWN])
    assert "\x1b[1;31mmine: broken" in shown
    assert not re.search("\x1b\\[2J|\x1b]|\u202e", shown)


def test_nor_does_pytest_for_a_declaration_that_fails():
    declare(title=f"exec({f'raise ValueError({TEXT!r})'!r})")
    assert "Boom" in shown_by("scenarios", program=PYTEST)


@pytest.mark.parametrize("line", ["::1 localhost", "at c10::Error::what()", "## [a]", "a ::b"])
def test_what_no_runner_obeys_stays_as_it_is(line):
    assert printable(line) == line


def outline_of_the_readme(text, name):
    (entry,) = catalogue.load(declared(text, name, script="") / "scenario.py")
    reference = text.replace("\ud800", "") + "."  # which no argument can hold
    image = ExportedImage(reference, Facts(python="python3", versions={text: text}), "small")
    page = reproducer(entry, image)["README.md"]
    assert not OBEYED.search(page)
    tokens = MARKDOWN.parse(page)
    inner = [child for token in tokens for child in token.children or ()]
    # GitHub would make a link of an address in plain text.
    assert not any(
        re.search(r"://|www\.|\w@\w", one.content) for one in inner if one.type == "text"
    )
    kinds = {child.type for child in inner} - {"text", "code_inline"}
    return [token.type for token in tokens], kinds


def test_a_reproducers_readme_has_the_same_outline_whatever_the_text():
    usual = outline_of_the_readme("a", "usual")
    texts = [
        TEXT,
        ALL_MARKUP,
        "`a`www.a`<b>",
        *(one for one in MARKUP if not one.startswith("http")),
    ]
    for number, text in enumerate(texts):
        assert outline_of_the_readme(text, f"odd-{number}") == usual, text
