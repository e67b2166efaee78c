"""Files that real runs wrote, which every later release must open. Never write them again.

results.json and baseline.json are from before the keys `incomplete` and `shard`. All were changed
only in their white space, in the folder of their logs, and by the baseline's waiver.
"""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import mutated
from sample_reports import plain_lines

from harness.core.errors import InputError
from harness.reports.comparison_summary import summarise_comparison
from harness.reports.html import to_html
from harness.reports.junit import to_junit
from harness.reports.markdown import to_markdown
from harness.reports.summary import summarise
from harness.results.reading import read_results
from harness.results.results_file import to_json
from harness.upgrades.comparison import compare
from support import BARE, capped, cli, gated, verdicts

FOLDER = Path(__file__).parent / "format-1"
EXIT_CODES = {"results": 0, "baseline": 0, "gate": 1, "shard": 0, "incomplete": 3}


def saved(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def within(later, earlier):
    """`later`, without the keys that have been added since."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {key: within(later[key], earlier[key]) for key in earlier.keys() & later.keys()}
    if isinstance(earlier, list) and isinstance(later, list):
        return [within(*pair) for pair in zip(later, earlier, strict=True)]
    return later


def rendered(report):
    return ["\n".join(plain_lines(report)), to_markdown(report), to_junit(report), to_html(report)]


@pytest.mark.parametrize("name", EXIT_CODES)
def test_a_file_is_read_whole_and_means_what_it_meant(name):
    results = read_results(FOLDER / f"{name}.json")
    assert within(json.loads(to_json(results)), saved(name)) == saved(name)
    assert results.exit_code == EXIT_CODES[name]
    for text in rendered(summarise([results])):
        assert all(scenario["id"] in text for scenario in saved(name)["scenarios"])


@pytest.mark.parametrize(("name", "says"), [("results", "reproduced"), ("baseline", "passed")])
def test_report_and_compare_open_it(name, says):
    file = FOLDER / f"{name}.json"
    assert f": {says}" in cli("report", file).stdout
    done = cli("compare", file, file, "--json", "-")
    assert (done.returncode, json.loads(done.stdout)["changes"]) == (0, [])


def test_the_gate_honours_the_baselines_waiver(runc):
    options = ["--baseline", FOLDER / "baseline.json", "--only", "cma-ucx", "--command", "exit 7"]
    code, results, printed = gated(f"stack:{BARE}", 'shm = "256m"', *options)
    assert (code, verdicts(results)) == (0, {"cma-ucx": "passed", "command": "waived"}), printed
    assert "The smoke test needs a data set" in printed


@settings(max_examples=50)
@given(st.sampled_from(["baseline", "gate", "incomplete"]), st.data())
@capped()
def test_a_damaged_file_is_refused_or_shown_and_compared_harmlessly(name, data):
    document = saved(name)
    for run in (run for scenario in document["scenarios"] for run in scenario["runs"]):
        del run["samples"][2:]  # or most of the damage would land among them
    Path("new.json").write_text(json.dumps(data.draw(mutated(document))))
    try:
        old, new = read_results(FOLDER / f"{name}.json"), read_results(Path("new.json"))
        texts = rendered(summarise([new])) + rendered(summarise_comparison(compare(old, new)))
    except InputError as error:
        texts = [str(error)]
    assert all(text.replace("\n", "").replace("\t", "").isprintable() for text in texts)
