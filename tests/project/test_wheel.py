"""Installed with no checkout: from a wheel, an sdist and a git URL, each into a new venv."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import __version__
from support import BARE, BUILT_IN, ROOT, declare, verdicts

QUICK = f"stack:{BARE}"


class Sources(NamedTuple):
    wheel: Path
    sdist: Path
    git: str


def call(*words, cwd=None):
    """Away from the checkout, and from a repository that a git hook may have named."""
    env = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" and not k.startswith("GIT_")}
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The wheel and the repository are made of the sdist, so a file that it lacks shows in both."""
    dist, tree = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("tree")
    build = [sys.executable, "-m", "hatchling", "build", "-d", dist, "-t"]
    call(*build, "sdist", cwd=ROOT)
    (sdist,) = dist.glob("*.tar.gz")
    call("tar", "-xf", sdist, "--strip-components=1", cwd=tree)
    call(*build, "wheel", cwd=tree)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "All"]):
        call(*git, *words, cwd=tree)
    return Sources(next(dist.glob("*.whl")), sdist, f"git+{tree.as_uri()}")


def install_borrowing(source, folder):
    """With this environment's dependencies, pip and hatchling, so that no index is needed."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    alone = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    call(folder / "bin/python", "-m", "pip", "install", "--no-compile", *alone, source)
    return folder / "bin"


def ran(programs, *arguments):
    return json.loads(call(programs / "ddp-harness", "run", *arguments, "--json", "-"))


def run_pytest(programs, *arguments):
    return call(programs / "python", "-m", "pytest", *arguments)


def check_it_is_whole(programs):
    command = programs / "ddp-harness"
    assert call(command, "--version") == f"ddp-harness {__version__}\n"
    assert [row["id"] for row in json.loads(call(command, "list", "--json", "-"))] == BUILT_IN
    assert "openmpi 4.1.6" in call(command, "stack", "list")
    collected = run_pytest(programs, "--pyargs", "harness", "--collect-only", "-q")
    assert f"\n{len(BUILT_IN)} tests collected" in collected
    where = call(programs / "python", "-c", "import harness; print(harness.__file__)")
    assert Path(where).is_relative_to(programs.parent)


def check_an_own_scenario_runs_beside_ours(programs):
    declare()
    both = ["--pyargs", "harness", "scenarios/", "-k", "mine or cma-vader", "--target", QUICK]
    said = run_pytest(programs, *both, "-n", "2")
    assert "2 passed" in said
    assert "cma-vader: reproduced" in said
    assert "mine: reproduced" in said


def check_the_gate_and_diagnose_run(programs):
    Path("job.toml").write_text('shm = "1g"')
    Path("train.py").write_text("import torch.distributed as d\nd.init_process_group('gloo')")
    command, only = programs / "ddp-harness", ["--only=cma-vader", "--only=imports"]
    assert "green" in call(command, "gate", "stack:reference", "--profile=job.toml", *only)
    job = ["--copy=train.py", "--command=torchrun --nproc_per_node=2 train.py"]
    assert "[pass]" in call(command, "diagnose", "stack:reference", *job, "--html=report.html")


def test_the_wheel_has_one_top_level_package_with_every_file_of_ours(sources):
    with zipfile.ZipFile(sources.wheel) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    places = {"harness": "", "scenarios": "harness/bundled/", "containers": "harness/bundled/"}
    assert names == {
        f"{place}{path.relative_to(ROOT)}"
        for folder, place in places.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and not {"__pycache__", "samples"} & {*path.relative_to(ROOT).parts}
    }


@pytest.mark.long
@pytest.mark.usefixtures("reference")
def test_from_a_wheel_the_first_scenario_reproduces_in_an_empty_folder(sources, tmp_path_factory):
    programs = install_borrowing(sources.wheel, tmp_path_factory.mktemp("venv"))
    check_it_is_whole(programs)
    assert verdicts(ran(programs, "shm-dataloader")) == {"shm-dataloader": "reproduced"}


@pytest.mark.container
@pytest.mark.slow
def test_from_git_into_a_venv_in_the_users_repository_their_scenario_runs_beside_ours(sources):
    programs = install_borrowing(sources.git, Path(".venv").absolute())
    check_an_own_scenario_runs_beside_ours(programs)
    results = ran(programs, "mine", "cma-vader", "--target", QUICK)
    assert verdicts(results) == {"mine": "reproduced", "cma-vader": "reproduced"}


@pytest.mark.slow
@pytest.mark.usefixtures("reference")
@pytest.mark.parametrize("kind", Sources._fields)
def test_with_dependencies_from_the_index_it_all_works(kind, sources, tmp_path_factory):
    programs = tmp_path_factory.mktemp("venv") / "bin"
    venv.create(programs.parent, symlinks=True, with_pip=True)
    call(programs / "pip", "install", getattr(sources, kind))
    check_it_is_whole(programs)
    assert verdicts(ran(programs, "shm-dataloader")) == {"shm-dataloader": "reproduced"}
    check_an_own_scenario_runs_beside_ours(programs)
    check_the_gate_and_diagnose_run(programs)
