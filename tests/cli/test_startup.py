"""Starting is quick because little is imported. That is tested, since times depend on the load."""

import re
import subprocess
import sys
from importlib.util import find_spec

import pytest
from typer.testing import CliRunner

from harness.cli import COMMANDS, app
from support import ROOT

# Typer itself imports pydantic, in its newer releases.
HEAVY = {"docker", "jinja2", "mpi4py", "rattler", "requests", "rich", "torch", "yaml"}


def imported_by(module, *arguments):
    code = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        f"runpy.run_module({module!r}, run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return set(done.stderr.split())


def ours(*names):
    """A module that has moved would never be imported, and so pass."""
    modules = {f"harness.{name}" for name in names}
    assert all(map(find_spec, modules))
    return modules


def test_list_imports_no_other_command_and_nothing_that_runs_or_reports():
    modules = imported_by("harness", "list")
    assert "harness.cli.listing" in modules
    assert not modules & {*HEAVY, "pytest", "harness.cli.run"}
    assert not modules & ours("runtimes", "targets", "reports.text")


def test_collecting_imports_no_heavy_library_and_no_runtime():
    modules = imported_by("pytest", ROOT / "scenarios", "--collect-only", "-p", "no:cacheprovider")
    assert "harness.scenario.catalogue" in modules
    assert not modules & {*HEAVY, "pydantic", "typer"}
    assert not modules & ours("runtimes.runc.runtime", "runtimes.docker.runtime")


def test_help_lists_every_command_and_a_slip_is_a_usage_error():
    listed = CliRunner().invoke(app, ["--help"]).output.partition("Commands:")[2]
    assert re.findall(r"(?m)^  (\w+) +\w", listed) == list(COMMANDS)
    assert CliRunner().invoke(app, ["lst"]).exit_code == 2


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_loads(name):
    done = CliRunner().invoke(app, [name, "--help"], prog_name="ddp-harness")
    assert (done.exit_code, done.output.split()[:3]) == (0, ["Usage:", "ddp-harness", name])
