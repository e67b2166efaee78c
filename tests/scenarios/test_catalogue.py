"""What holds for every built-in scenario. `make catalogue` runs them all."""

import ast
from statistics import median

import pytest

from harness.core.log import first_match
from harness.scenario import catalogue
from harness.scenario.symptom import Hang, patterns_of
from support import CONTAINER_SOURCES, ROOT

ENTRIES = catalogue.built_in()
each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.scenario.id)


@each_entry
def test_it_has_a_source_and_a_mechanism_and_a_folder_of_its_name(entry):
    assert entry.scenario.sources
    assert entry.scenario.mechanism
    assert entry.path.parent.name == entry.scenario.id


@each_entry
def test_nothing_of_ours_in_its_container_holds_the_symptoms_words(entry):
    sources = [path.read_text() for path in ROOT.glob("harness/inside/*.py")]
    # A hang is recognised by the line of the workload on which it is stuck.
    if not isinstance(entry.scenario.symptom, Hang):
        # A command gets its whole folder, and runs neither the samples nor the declaration.
        sources += [entry.scenario.workload.command or ""]
        sources += [
            text
            for name, text in entry.files.items()
            if name != catalogue.DECLARATION and not name.startswith("samples/")
        ]
    assert first_match(patterns_of(entry.scenario.symptom), "\n".join(sources).splitlines()) is None


def test_no_scenarios_name_is_in_the_core():
    examples = ROOT / "harness/cli/pages.py"  # of --help, which are to work as typed
    core = "".join(path.read_text() for path in {*ROOT.glob("harness/**/*.py")} - {examples})
    assert [entry.scenario.id for entry in ENTRIES if entry.scenario.id in core] == []
    assert [one.scenario.id for one in ENTRIES if one.scenario.id in examples.read_text()] == [
        "cma-ucx"
    ]


def test_no_workload_risks_gloos_deadlock_at_teardown():
    for path in ROOT.glob("scenarios/*/workload.py"):
        source = path.read_text()
        assert "init_process_group(" not in source or "job.finish()" in source, path


def test_no_workload_depends_on_an_assert():
    """An image's PYTHONOPTIMIZE would take the statement away, and a fault with it."""
    for path in CONTAINER_SOURCES:
        assert ast.Assert not in map(type, ast.walk(ast.parse(path.read_text()))), path


def test_no_workload_sleeps():
    assert [path for path in ROOT.glob("scenarios/*/*.py") if "sleep(" in path.read_text()] == []


@pytest.mark.parametrize(("name", "most"), [("scenario.py", 45), ("workload.py", 50)])
def test_the_median_file_is_short(name, most):
    """Half of a declaration is prose: its advice, its caveat and its sources."""
    assert median(path.read_text().count("\n") for path in ROOT.glob(f"scenarios/*/{name}")) <= most
