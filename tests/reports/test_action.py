"""Runs the action's step as the runner would, with the environment that action.yml gives it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
import yaml

from harness.host.progress import to_stderr
from harness.targets.stack import Stack
from support import BARE, ROOT

FOLDER = ROOT / ".github/actions/gate"
ACTION = yaml.safe_load((FOLDER / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")


@pytest.fixture(scope="module")
def image(docker):
    return docker.prepare(Stack(BARE, to_stderr).filesystem()).id


def gate(python=sys.executable, **given):
    Path("compose.yaml").write_text("services:\n  a: {shm_size: 128m}\n  b: {shm_size: 256m}\n")
    given = {"profile": "compose.yaml", "select": "b", "only": "cma-vader\n", **given}
    context = {f"inputs.{name}": given.pop(name, "") for name in ACTION["inputs"]}
    assert given == {}
    context["steps.install.outputs.python"] = python
    temp = Path("runner temp").absolute()
    temp.mkdir()
    env = {
        **os.environ,
        **{name: context[EXPRESSION.fullmatch(v)[1]] for name, v in STEPS["gate"]["env"].items()},
        "RUNNER_TEMP": temp,
        "GITHUB_ACTION_PATH": FOLDER,
        "GITHUB_OUTPUT": temp / "output",
        "GITHUB_STEP_SUMMARY": temp / "summary",
    }
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS["gate"]["run"]]
    done = subprocess.run(shell, env=env, capture_output=True, text=True, timeout=300)
    assert done.stderr == ""
    outputs = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
    assert set(outputs) == set(re.findall(r"steps\.gate\.outputs\.([\w-]+)", json.dumps(ACTION)))
    assert outputs["exit-code"] == str(done.returncode)
    assert re.fullmatch(r"[\w.-]+", outputs["artifact-name"])
    return SimpleNamespace(
        code=done.returncode,
        log=done.stdout,
        reports=Path(outputs["reports"]),
        summary=(temp / "summary").read_text(encoding="utf-8"),
    )


def test_a_good_image_passes_and_its_reports_are_published(image):
    Path("harness").mkdir()
    Path("harness/__init__.py").write_text("raise SystemExit('a package of the user')")
    Path(".ddp-harness/earlier").mkdir(parents=True)
    numbers = {"ranks": "2", "workers": "1", "batch-bytes": "3m", "command-timeout": "60"}
    step = gate(image=image, **numbers)
    assert step.code == 0, step.log
    assert step.summary.startswith("### ✅")
    assert "3 MiB" in step.summary
    assert "::error" not in step.log
    assert sorted(os.listdir(step.reports)) == [
        *("console.txt", "junit.xml", "records", "report.html", "report.md", "results.json")
    ]
    (records,) = (step.reports / "records").iterdir()
    assert list(records.glob("*/output.log"))


def test_a_gate_that_is_killed_after_its_report_leaves_no_green_summary():
    Path("killed").write_text(
        '#!/bin/sh\nuntil [ "$1" = --markdown ]; do shift; done\necho "### ✅ a" > "$2"; exit 137'
    )
    Path("killed").chmod(0o755)
    step = gate(python="./killed", image="a")
    assert (step.code, step.summary[:5]) == (137, "### ❓")


def test_a_failing_command_fails_the_step_and_the_runner_obeys_none_of_its_output(image):
    step = gate(image=image, command="""sh -c 'echo "##[warning]$(echo in) the image"; exit 7'""")
    assert step.code == 1, step.log
    assert step.summary.startswith("### ❌")
    assert (step.reports / "report.html").exists()
    jsonschema.validate(
        json.loads((step.reports / "results.json").read_text()),
        json.loads((ROOT / "docs/results.schema.json").read_text()),
    )
    paused = re.fullmatch(r"::stop-commands::(\w{32})\n(.*)\n::\1::\n::error .*", step.log, re.S)
    assert (r"\x23#[warning]in the image" in paused[2], "##[" in step.log) == (True, False)


@pytest.mark.usefixtures("docker")
@pytest.mark.parametrize("name", ["ddp-harness-test/missing:1", "--help"])
def test_a_missing_image_fails_the_step_and_the_summary_says_why(name):
    step = gate(image=name)
    assert step.code == 2, step.log
    assert f"\n    error: unknown target '{name}'" in step.summary


def test_every_input_is_used_and_only_through_the_environment():
    values = [value for step in STEPS.values() for value in step.get("env", {}).values()]
    assert {f"${{{{ inputs.{name} }}}}" for name in ACTION["inputs"]} <= set(values)
    assert not any("${{" in step.get("run", "") for step in STEPS.values())
    scripts = "".join(path.read_text() for path in FOLDER.glob("*.sh"))
    declared = {name for step in STEPS.values() for name in step.get("env", {})}
    assert set(re.findall(r"\$\{?((?:INPUT|HARNESS)_\w+)", scripts)) == declared
