"""The catalogue's index and pages, for scenarios of the tests' own."""

import re
from pathlib import Path

import pytest
from hypothesis import example, given
from markdown_it import MarkdownIt
from sample_reports import ALL_MARKUP, MARKUP, any_text

from harness.reports.catalogue_page import pages, stale, write
from harness.reports.page_markup import cell, link, prose
from harness.reports.printable import printable_line
from harness.scenario import catalogue
from support import declare

DOCS = Path("docs")
LINE = "OSError: [Errno 28] No space left on device"
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def loaded(name, log=None, **fields):
    folder = declare(name, **fields)
    if log:
        (folder / "samples").mkdir()
        (folder / "samples/reference.fault.log").write_text(log)
    return catalogue.load(folder / "scenario.py")[0]


def test_a_page_starts_with_the_real_error_and_has_each_part_in_turn():
    mine = loaded(
        "mine",
        log=f"starting\n[node0] [rank1]: {LINE}\n",
        mechanism="'It is full.'",
        confirm="'Run `df /dev/shm`.'",
        caveat="'It is small.'",
        stand_in="'a file for a batch'",
        sources="[Source('A report', 'https://example.org/1')]",
        fixes="{'less': Fix('Write less.', Conditions(edits={'bytes(8': 'bytes(1'}, user=0))}",
        myths="{'no': Myth('Ask.', Conditions(args={'ask': 1}), given_at='https://example.org/2')}",
    )
    alike = loaded("alike", symptom="Crash('Errno 28')")
    texts = pages([mine, alike, loaded("apart", symptom="Hang()")], DOCS)
    page = texts[DOCS / "catalogue/mine.md"]
    parts = [
        *(f"```text\n{LINE}\n```", "It is full.", "Run `df /dev/shm`.", "Write less."),
        *("+     written = file.write(bytes(1 << 20))", "Warning: It weakens", "Ask."),
        *("(https://example.org/2)", "ddp-harness run mine", "`scenarios/mine/workload.py`"),
        *(
            "**stand-in**: a file",
            "It is small.",
            "[A report](https://example.org/1)",
            "(alike.md)",
        ),
    ]
    assert re.search(".*".join(map(re.escape, parts)), page, re.DOTALL)
    assert ("--ask" in page, "apart" in page) == (False, False)
    assert "(mine.md)" in texts[DOCS / "catalogue/alike.md"]
    assert (
        "### hang\n\nThe job hangs: [`apart`](catalogue/apart.md)." in texts[DOCS / "catalogue.md"]
    )


def test_a_page_names_the_stack_that_has_its_framework():
    page = pages([loaded("mine", needs="['horovod']")], DOCS)[DOCS / "catalogue/mine.md"]
    assert "ddp-harness run mine --target stack:frameworks " in page


def test_writing_mends_what_is_stale_and_spares_a_page_that_somebody_wrote():
    kept, gone = loaded("kept"), loaded("gone")
    write([kept, gone], DOCS)
    (DOCS / "catalogue/notes.md").write_text("Mine")
    (DOCS / "catalogue/kept.md").write_text("Edited")
    wanted = pages([kept], DOCS)
    assert {path.stem for path in stale(wanted, DOCS)} == {"catalogue", "gone", "kept"}
    write([kept], DOCS)
    assert stale(wanted, DOCS) == []
    assert {path.stem for path in DOCS.glob("catalogue/*")} == {"kept", "notes"}


def kinds(markup):
    tokens = MARKDOWN.parse(markup)
    inner = {child.type for token in tokens for child in token.children or ()}
    return [token.type for token in tokens], inner - {"text", "code_inline"}


@given(any_text)
@example(ALL_MARKUP)
@example("`a\\|b` \\|")
def test_any_text_stays_one_paragraph_one_cell_or_one_link(text):
    assert kinds(prose(f"{text}.")) == kinds("a")
    row = MARKDOWN.render(f"| a | b |\n|-|-|\n| {cell(text)} | last |")
    assert "<td>last</td>" in row
    linked = link(f"{text}.", f"https://a.invalid/{text}")
    assert kinds(linked) == kinds("[a](b)")


@pytest.mark.parametrize("text", [one for one in MARKUP if "`" not in one])
def test_and_reads_as_it_was_written(text):
    _, inline, _ = MARKDOWN.parse(prose(f"{text}."))
    assert "".join(child.content for child in inline.children) == printable_line(f"{text}.").strip()


def test_only_a_web_address_becomes_a_link():
    assert link("Here", "javascript:alert(1)") == "Here javascript:alert(1)"
