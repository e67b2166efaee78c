from dataclasses import replace
from pathlib import Path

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


def test_work_that_was_cut_short_is_incomplete_even_with_every_verdict():
    writer = ResultsWriter(judged("a"), ["a"])
    assert writer.finish("interrupted").incomplete == IncompleteEntry(reason="interrupted")


def test_a_missing_verdict_is_never_a_success_and_a_failed_checkpoint_ends_nothing():
    writer = ResultsWriter(unprobed("t"), ["a", "b"], file="no/out.json", copy=Path("no/copy.json"))
    writer.add(judged("a"))
    assert writer.finish().exit_code == 3
