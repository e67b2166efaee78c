"""Starting is quick because little is imported. That is tested, since times depend on the load."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import ROOT

HEAVY = {"docker", "jinja2", "mpi4py", "pydantic", "rattler", "requests", "rich", "torch", "yaml"}


def imported_by(module, *arguments, code=0):
    script = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        f"runpy.run_module({module!r}, run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == code, done.stdout + done.stderr
    return set(done.stderr.split())


def ours(*names):
    """A module that has moved would never be imported, and so pass."""
    modules = {f"harness.{name}" for name in names}
    assert all(map(find_spec, modules))
    return modules


def test_list_imports_no_other_command_and_nothing_that_runs_or_reports():
    modules = imported_by("harness", "list", "--symptom", "hang")
    assert "harness.cli.listing" in modules
    assert not modules & {*HEAVY, "pytest", "harness.cli.run"}
    assert not modules & ours("runtimes", "targets", "results.document", "diagnosis")


def test_help_imports_no_command():
    modules = imported_by("harness", "--help")
    assert "harness.cli.pages" in modules
    assert not modules & {*HEAVY, *ours("cli.options", "scenario")}


@pytest.mark.parametrize(
    "line", ["run no-such-id", "gate x --profile job.toml --only no-such-id", "diagnose x"]
)
def test_a_command_that_runs_jobs_reads_its_input_without_a_heavy_library(line):
    Path("job.toml").write_text('shm = "1g"')
    modules = imported_by("harness", *line.split(), code=2)
    assert "harness.runner.runner" in modules
    assert not modules & (HEAVY - {"yaml"})


def test_collecting_imports_no_heavy_library_and_no_runtime():
    modules = imported_by("pytest", ROOT / "scenarios", "--collect-only", "-p", "no:cacheprovider")
    assert "harness.scenario.catalogue" in modules
    assert not modules & {*HEAVY, "typer"}
    assert not modules & ours("runtimes.runc.runtime", "runtimes.docker.runtime")
