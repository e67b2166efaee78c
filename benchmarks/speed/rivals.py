"""The same three CMA runs under a shell script, ReFrame, plain pytest and the harness."""

import json
import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.speed.generated import with_one_fix
from benchmarks.speed.lines import Line, lines_of, write_files
from benchmarks.speed.script import LABEL, run_script
from benchmarks.speed.table import Row
from benchmarks.speed.timing import Failure, medians, timed
from benchmarks.speed.workbench import PROGRAMS, Workbench
from harness.core.spec import HOSTNAME
from harness.inside import layout
from harness.scenario import catalogue
from harness.scenario.symptom import patterns_of

_SCRIPT, _DOCKER, _RUNC = "shell script", "the harness, docker", "the harness, runc"
_GOALS = {_DOCKER: 1.0, _RUNC: 0.8}


def rivals(bench: Workbench) -> list[Row]:
    (whole,) = catalogue.select(catalogue.built_in(), ["cma-vader"])
    own, folder = bench.new_folder("three-runs"), bench.new_folder("rivals")
    entry = with_one_fix(whole, "single-copy-off", own)
    lines, image, stack = lines_of([entry]), bench.image, bench.stack
    _write_tests(lines, image, folder)
    version = timed([bench.reframe, "--version"], folder).output.strip()

    def harness(*options: str) -> float:
        return bench.run_same_cases([entry], "--scenarios", own, *options).seconds

    contenders = {
        _SCRIPT: lambda: run_script(lines, image, folder),
        f"ReFrame {version}": lambda: _reframe(bench.reframe, folder),
        "pytest with docker-py": lambda: _pytest(folder),
        _DOCKER: lambda: harness("--target", image),
        _RUNC: lambda: harness("--target", stack, "--runtime", "runc"),
    }
    took = medians(contenders, bench.rounds or 5)
    against = (_SCRIPT, took.pop(_SCRIPT))
    rival = min((name for name in took if name not in _GOALS), key=took.__getitem__)
    return [
        *(Row(f"Three CMA runs: {n}", took[n], against=against, goal=_GOALS.get(n)) for n in took),
        Row(f"The same: {_DOCKER}", took[_DOCKER], against=(rival, took[rival]), goal=1),
    ]


def _reframe(program: Path, folder: Path) -> float:
    # ReFrame keeps its reports, and what it learns of the processor, in the home folder.
    env = {**os.environ, "HOME": str(folder), "TMPDIR": str(folder)}
    env.setdefault("DOCKER_CONFIG", str(Path.home() / ".docker"))
    done = timed([program, "--nocolor", "-c", "under_reframe.py", "--run"], folder, env=env)
    if "Ran 3/3 test case(s) from 3 check(s) (0 failure(s)" not in done.output:
        raise Failure(f"ReFrame did not pass three tests:\n{done.output}")
    return done.seconds


def _pytest(folder: Path) -> float:
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # the harness's is one of them
    done = timed([PROGRAMS / "pytest", "-q", "--color=no", "under_pytest.py"], folder, env=env)
    if "3 passed" not in done.output:
        raise Failure(f"pytest did not pass three tests:\n{done.output}")
    return done.seconds


def _write_tests(lines: Sequence[Line], image: str, folder: Path) -> None:
    write_files(lines, folder)
    for name in ("under_pytest.py", "under_reframe.py"):
        shutil.copy(Path(__file__).with_name(name), folder)
    cases = {line.name: _case(line, image, folder) for line in lines}
    (folder / "cases.json").write_text(json.dumps(cases, indent=1))


def _case(line: Line, image: str, folder: Path) -> dict[str, Any]:
    return {
        "deadline": line.deadline,
        "ranks": line.ranks,
        "pattern": "|".join(one.pattern for one in patterns_of(line.entry.scenario.symptom)),
        "shows_symptom": line.shows_symptom,
        "docker_run": [
            f"docker run --rm --label {LABEL}={image}",
            *line.docker_options(folder),
            shlex.join([image, *line.command]),
        ],
        "docker_py": {
            "image": image,
            "command": line.command,
            "environment": line.env,
            "labels": {LABEL: image},
            "network_mode": "none",
            "hostname": HOSTNAME,
            "extra_hosts": {HOSTNAME: "127.0.0.1"},
            "tmpfs": {layout.ROOT: "mode=1777"},
            "working_dir": layout.ROOT,
            "volumes": [f"{line.workload_in(folder)}:{layout.WORKLOAD_FOLDER}:ro"],
            "shm_size": line.limits.shm,
            "mem_limit": line.limits.memory,
            "memswap_limit": line.limits.memory_and_swap,
            "pids_limit": line.limits.pids,
            "security_opt": ["no-new-privileges", f"seccomp={line.filter_in(folder).read_text()}"],
        },
    }
