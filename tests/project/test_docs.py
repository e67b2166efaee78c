import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Annotated

import pytest
import typer

from docs_tools import command_page
from harness import Crash
from harness.cli import app
from harness.reports.catalogue_page import pages, stale
from harness.reports.wording import error_lines
from harness.scenario import catalogue
from support import ROOT

DOCS = ROOT.resolve() / "docs"
PAGES = sorted(DOCS.rglob("*.md"))
# A block of code, and the line before it if that names a file or says that it is not run.
BLOCK = re.compile(r"^(?:`(\S+)`:\n\n|(<!-- not run.*)\n)?```(\w+)\n((?s:.*?))^```", re.MULTILINE)


def run_line(line):
    """It has to exit 0, unless it ends with `# exit N`."""
    code = re.search(r"# exit (\d)$", line)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", line],
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == int(code[1] if code else 0), f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


def as_pattern(shown):
    """`...` stands for any text, and times and the widths of columns vary."""
    parts = (re.escape(" ".join(part.split())) for part in re.split(r"\.\.\.|\d+\.\ds\b", shown))
    return ".*".join(parts)


@pytest.mark.usefixtures("reference")
@pytest.mark.long
@pytest.mark.parametrize("page", sorted(DOCS.glob("start/*.md")), ids=lambda page: page.stem)
def test_a_tutorial_does_what_it_shows(page):
    printed = ""
    for file, not_run, language, text in BLOCK.findall(page.read_text()):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text)
        elif language == "sh" and not not_run:
            printed = "".join(map(run_line, text.replace("\\\n", "").splitlines()))
        elif language == "text":
            seen = re.sub(" +", " ", printed)
            missing = [line for line in text.splitlines() if not re.search(as_pattern(line), seen)]
            assert missing == [], printed
    assert printed, "The page runs nothing."


def test_the_catalogues_pages_are_current():
    folder = DOCS / "reference"
    assert stale(pages(catalogue.built_in(), folder), folder) == [], "Run `make docs`."


def test_the_page_of_commands_is_current():
    saved = (DOCS / "reference/commands.md").read_text()
    assert saved == command_page.page(app), "Run `make docs`."


def test_the_page_of_commands_has_subcommands_options_and_epilogs():
    outer, inner = typer.Typer(add_completion=False), typer.Typer()
    outer.add_typer(inner, name="stack")

    @inner.command(epilog="\b\nExample:\n  stack build --jobs 3")
    def build(
        jobs: Annotated[int, typer.Option(metavar="N", help="How many.")] = 2,
        secret: Annotated[bool, typer.Option(hidden=True)] = False,
    ):
        """Build it."""

    page = command_page.page(outer)
    assert "| [`stack build`](#stack-build) | Build it. |" in page
    assert "| `--jobs N` | How many. Default: 2. |" in page
    assert "```text\nExample:\n  stack build --jobs 3\n```" in page
    assert "secret" not in page


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (r"worker \(pid \d+\) is killed", "worker (pid N) is killed"),
        (r"errno = ?(1|38)\b", "errno = 1"),
        (r"^OSError: \[Errno 28\] .*: '\S+'$", "OSError: [Errno 28] ...: '...'"),
        (r"(?:[Cc]an't (start|make) new|other) thread(?! pool)", "Can't start new thread"),
    ],
)
def test_a_pattern_reads_as_a_line(pattern, line):
    assert error_lines(Crash(pattern)) == [line]


def prose(path: Path) -> str:
    """In a block of code, a comment looks like a heading."""
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


@cache
def anchors(path: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    for path in [*ROOT.glob("*.md"), *PAGES]:
        outside_code = re.sub(r"`[^`\n]*`", "", prose(path))
        for link in re.findall(r"(?<!\\)\]\((?!https?:)([^)]+)", outside_code):
            file, _, anchor = link.partition("#")
            linked = path.parent / file if file else path
            assert linked.exists(), f"{path.name} links to {link}"
            assert not anchor or anchor in anchors(linked.resolve()), f"{path.name} links to {link}"


def test_the_sites_menu_and_the_first_page_list_every_page():
    menu = (ROOT / "mkdocs.yml").read_text()
    names = {path.relative_to(DOCS).as_posix() for path in PAGES if path.parent.name != "catalogue"}
    assert set(re.findall(r"[\w/-]+\.md", menu)) == names
    listed = re.findall(r"\]\(([\w/-]+\.md)", (DOCS / "README.md").read_text())
    assert {*listed, "README.md"} == names


def test_a_page_that_the_code_names_is_there():
    files = [ROOT / "Makefile", *ROOT.glob("harness/**/*.py"), *ROOT.glob("benchmarks/*/*.py")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
