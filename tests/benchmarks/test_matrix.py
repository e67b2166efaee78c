"""docs/reference/matrix.md, the command that writes it, and what it showed to be wrong."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.matrix import saved
from benchmarks.matrix.rows import ROWS
from support import ROOT, judged, verdicts

PAGE = Path("docs/reference/matrix.md")
RESULTS = Path("benchmarks/matrix/results")


@pytest.fixture
def matrix():
    """The command, on a copy of what it reads and writes."""
    shutil.copytree(ROOT / "benchmarks", "benchmarks")
    PAGE.parent.mkdir(parents=True)
    shutil.copy(ROOT / PAGE, PAGE)
    command = [sys.executable, "-m", "benchmarks.matrix"]
    return lambda *rows: subprocess.run([*command, *rows], capture_output=True, text=True)


def test_the_page_is_what_the_saved_results_give(matrix):
    emptied, tables = re.subn(r"(?s)(<!-- table: \w+ -->\n).*?(?=<!--)", r"\1", PAGE.read_text())
    PAGE.write_text(emptied)
    done = matrix("--tables-only")
    assert (tables, done.returncode, done.stdout) == (5, 0, ""), done.stderr
    assert PAGE.read_text() == (ROOT / PAGE).read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("runc")
def test_rows_without_a_result_are_run_and_give_the_published_cells(matrix):
    """MPICH 3.3, since it is the one that needs help to start without a network."""
    (RESULTS / "mpich-3.3.json").unlink()
    with open("benchmarks/matrix/rows.py", "a") as rows:
        rows.write("ROWS = TABLES['mpich'].rows\n")  # a new torch row must not run in a test
    done = matrix()
    assert re.findall("^== (.*)", done.stdout, re.MULTILINE) == ["mpich-3.3"], done.stderr
    assert PAGE.read_text() == (ROOT / PAGE).read_text()


def test_a_row_that_lacks_a_cell_keeps_the_others_and_is_to_be_run_again(monkeypatch):
    (row,) = (one for one in ROWS if one.name == "ucx-1.15")
    whole = saved.load(row)
    assert saved.is_whole(row)
    monkeypatch.setattr(saved, "FOLDER", Path("results"))
    saved.save(row, replace(whole, scenarios=whole.scenarios[1:]))
    assert (saved.load(row).scenarios, saved.is_whole(row)) == (whole.scenarios[1:], False)


def test_an_unknown_row_is_refused(matrix):
    done = matrix("ucx-1.15.0")
    assert (done.returncode, "Did you mean ucx-1.15?" in done.stderr) == (2, True)


@pytest.mark.slow
def test_ucx_has_a_version_without_ucx_info(derive):
    image = derive(
        "ENV LD_LIBRARY_PATH=/opt/stack/lib", files={"/opt/stack/bin/ucx_info": "#!/bin/sh"}
    )
    assert judged("shm-enospc", "--target", image)[1]["target"]["versions"]["ucx"] == "1.15.0"


@pytest.mark.slow
def test_a_ucx_that_cannot_be_loaded_is_broken_and_not_absent(derive):
    image = derive(files={"/opt/stack/lib/libucp.so.0": "damaged"})
    code, results, _ = judged("cma-ucx", "--target", image)
    assert (code, verdicts(results)) == (1, {"cma-ucx": "broken"})
