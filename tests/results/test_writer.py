from dataclasses import replace
from pathlib import Path

import pytest

from harness.host import output
from harness.results.document import IncompleteEntry, ScenarioEntry
from harness.results.merging import unprobed
from harness.results.reading import read_results
from harness.results.result import Verdict
from harness.results.writer import ResultsWriter


def judged(name):
    entry = ScenarioEntry(id=name, verdict=Verdict.REPRODUCED, reason="why", runs=())
    target = replace(unprobed("resolved").target, digest="sha256:1")
    return replace(unprobed(""), target=target, scenarios=(entry,))


def test_nothing_on_disk_is_complete_before_the_end():
    writer = ResultsWriter(unprobed("typed"), ["a", "b"], file="out.json", copy=Path("copy.json"))
    for name, pending in [("b", ("a",)), ("a", ())]:
        writer.add(judged(name))
        for file in ("out.json", "copy.json"):
            assert read_results(Path(file)).incomplete.pending == pending
    results = writer.finish()
    assert (results.incomplete, results.target.name) == (None, "resolved")
    assert [entry.id for entry in results.scenarios] == ["a", "b"]
    assert read_results(Path("copy.json")) == results


def test_every_verdict_is_on_disk_at_once_though_the_file_is_seldom_written(monkeypatch):
    names, sizes, write = [f"s-{index:02}" for index in range(90)], [], output.write
    monkeypatch.setattr(
        output, "write", lambda file, text: sizes.append(len(text)) or write(file, text)
    )
    writer = ResultsWriter(unprobed("t"), names, file="out.json")
    for count, name in enumerate(names, 1):
        writer.add(judged(name))
        saved = read_results(Path("out.json"))
        assert [entry.id for entry in saved.scenarios] == names[:count]
        assert saved.incomplete.pending == tuple(names[count:])
    assert sum(sizes) < 7 * max(sizes)
    writer.finish()
    assert [*Path().iterdir()] == [Path("out.json")]
    assert len(read_results(Path("out.json")).scenarios) == len(names)


@pytest.mark.parametrize("cut", [0, 9])
def test_half_a_line_of_the_journal_stays_pending(cut):
    names = [*"abcdefgh"]
    writer = ResultsWriter(unprobed("t"), names, file="out.json")
    for name in names[:6]:
        writer.add(judged(name))
    journal = Path("out.json.journal")
    journal.write_text(journal.read_text()[: -cut or None])
    assert read_results(Path("out.json")).incomplete.pending == tuple("fgh" if cut else "gh")


def test_work_that_was_cut_short_is_incomplete_even_with_every_verdict():
    writer = ResultsWriter(judged("a"), ["a"])
    assert writer.finish("interrupted").incomplete == IncompleteEntry(reason="interrupted")


def test_a_missing_verdict_is_never_a_success_and_a_failed_checkpoint_ends_nothing():
    writer = ResultsWriter(unprobed("t"), ["a", "b"], file="no/out.json", copy=Path("no/copy.json"))
    writer.add(judged("a"))
    assert writer.finish().exit_code == 3
