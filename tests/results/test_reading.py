import json
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_reports import ALL_MARKUP, filled_with, plain_lines, results

from harness.core.errors import InputError
from harness.core.record import Sample
from harness.diagnosis.outcome import Outcome
from harness.reports.html import to_html
from harness.reports.junit import to_junit
from harness.reports.markdown import to_markdown
from harness.reports.summary import summarise
from harness.results.document import RunEntry, ScenarioEntry, Waiver
from harness.results.reading import read_results
from harness.results.result import Verdict
from harness.results.results_file import results_document, to_json

WAIVER = Waiver(id="shm", reason="known", expires=date(2027, 1, 31))
RESULTS = replace(results(shm="reproduced"), waivers=(WAIVER,))
TEXT = to_json(RESULTS)


def read(text, encoding="utf-8"):
    Path("base.json").write_text(text, encoding=encoding)
    return read_results(Path("base.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_was_written_is_read_back_even_after_a_windows_editor(encoding):
    assert read(TEXT, encoding) == RESULTS


def test_any_text_that_can_be_written_can_be_read():
    (written,) = filled_with(ALL_MARKUP).results
    assert read(to_json(written)).target.name == ALL_MARKUP.replace("\ud800", "?")


def test_only_the_first_keys_are_needed_and_later_ones_are_ignored():
    run = {"case": "fault", "outcome": "clean", "exit_code": 0, "seconds": 1, "log": "", "new": 1}
    scenario = {"id": "a", "verdict": "not-reproduced", "reason": "", "runs": [run], "new": {}}
    target = {"name": "a", "digest": "", "versions": {}}
    found = read(json.dumps({"format": 1, "target": target, "scenarios": [scenario], "new": []}))
    assert (found.exit_code, found.scenarios[0].runs[0].samples) == (0, ())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not valid JSON: Expecting value: line 1"),
        (TEXT.replace('"format": 1,', '"format": 1'), "delimiter: line 3 column 3"),
        (TEXT.replace('"format": 1,', '"target": 1,'), "the key 'target' is given twice"),
        (TEXT.replace('"format": 1,', ""), ": format is missing"),
        (TEXT.replace('"format": 1', '"format": "1"'), ': format is "1"'),
        ('{"format": 2}', "has format 2, which is newer"),
        (TEXT.replace('"reproduced"', '"ok"'), 'scenarios[0].verdict is "ok" (Input should be'),
        (TEXT.replace('"log"', '"logs"'), "scenarios[0].runs[0].log is missing"),
        (TEXT.replace('"2.8.0"', "2.8"), "target.versions.torch is 2.8"),
        (TEXT.replace("2027-01-31", "2027-02-31"), 'waivers[0].expires is "2027-02-31"'),
        (TEXT.replace('"2027-01-31"', "20270131"), "waivers[0].expires is 20270131"),
        (TEXT.replace('"expires"', '"expiry"'), "waivers[0].expires is missing"),
        (TEXT.replace("2.5", "NaN"), "the number NaN is out of range"),
        (TEXT.replace("2.5", "1e999"), "out of range"),
        (TEXT.replace("2.5", "9" * 5000), "out of range"),
        ('{"format": 1, "changes": []}', "is not a results file"),
        ("[]", "is not a results file"),
        ("[" * 200_000, "nested too deeply"),
        ('{"target": ' + "[" * 300 + "]" * 300 + "}", "nested too deeply"),
    ],
    ids=lambda value: value[:30] if len(value) < 70 else "file",
)
def test_a_wrong_file_is_refused_with_its_name_and_the_place(text, cause):
    with pytest.raises(InputError) as raised:
        read(text)
    assert raised.value.cause.startswith("base.json")
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    ("name", "cause"),
    [("none", "No such file"), (".", "Is a directory"), ("huge", "32 MiB"), ("gz", "not valid")],
)
def test_what_is_not_a_text_file_of_a_sane_size_is_refused(name, cause):
    Path("gz").write_bytes(b"\x1f\x8b\x08\x08")
    with Path("huge").open("wb") as file:
        file.truncate((32 << 20) + 1)
    with pytest.raises(InputError, match=cause):
        read_results(Path(name))


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@given(st.data(), st.sampled_from([None, True, "", [], {}, -1, 0, -(2**63)]) | st.floats())
def test_an_edit_is_either_refused_or_rendered_in_every_format(data, value):
    document = json.loads(TEXT)
    node, key = data.draw(st.sampled_from(list(places(document))))
    node[key] = value
    try:
        report = summarise([read(json.dumps(document))])
    except InputError:
        return
    assert all(render(report) for render in (to_html, to_junit, to_markdown, plain_lines))


def test_a_run_of_many_repeats_is_written_so_that_it_can_be_read():
    samples = tuple(Sample(index, index, index) for index in range(120))
    fault = partial(RunEntry, case="fault", exit_code=None, seconds=0.0, log="", samples=samples)
    runs = (*[fault(outcome=Outcome.SYMPTOM)] * 5000, fault(outcome=Outcome.TIMEOUT))
    result = ScenarioEntry(id="one", verdict=Verdict.INCONCLUSIVE, reason="", runs=runs)
    document = results_document(SimpleNamespace(name="t", digest="d"), None, [result])
    Path("many.json").write_text(to_json(document))
    [scenario] = read_results(Path("many.json")).scenarios
    assert [index for index, run in enumerate(scenario.runs) if run.samples] == [0, 1, 2, 5000]
