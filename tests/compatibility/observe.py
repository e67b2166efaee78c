"""What a user of some checkout sees in project/, through its public surfaces alone.

promised/ holds what commit 29af005 showed. Neither folder is ever edited to make a test pass.
To record a new observation, in a checkout of that commit with its own `make .venv/has-test`:

    PYTHONPATH=tests .venv/bin/python tests/compatibility/observe.py THAT_CHECKOUT NAME...

That commit also wrote project/'s results, shards and baseline. The waiver and gpu-runs.json are
typed in its formats: no GPU ran the scenario.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from support import BARE, NO_ENGINE

HERE = Path(__file__).parent
PROMISED = HERE / "promised"
TARGET = f"stack:{BARE}"
# Starts nothing. It ends every container with $CODE, or as a pass.
DOCKER = '#!/bin/sh\n[ "$1" = run ] && exit "${CODE:-0}"\nexit "${ABSENT:-0}"\n'


@dataclass(frozen=True)
class User:
    """Works in the current folder, which is a copy of project/."""

    checkout: Path
    programs: Path

    def call(self, line, **env):
        program, *words = shlex.split(line.format(target=TARGET, venv=self.programs.parent))
        own = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTEST_ADDOPTS")}
        return subprocess.run(
            [self.programs / program, *words],
            env={**own, **NO_ENGINE, "COLUMNS": "100", **env},
            capture_output=True,
            text=True,
            timeout=600,
        )


def command(line, user, **env):
    done = user.call(line, **env)
    # pytest shows this if the test fails.
    print(f"$ {line}\n{done.stdout[-4000:]}{done.stderr}")
    written = Path("out.json")
    return {"exit": done.returncode, "json": written.exists() and json.loads(written.read_text())}


def run_with_records(user):
    ids = "team-cache team-noisy-mpi team-rounding team-stuck team-too-big"
    seen = command(f"ddp-harness run {ids} --target {{target}} --json out.json", user)
    folders = {
        (scenario["id"], run["case"]): Path(run["log"]).parent
        for scenario in seen["json"]["scenarios"]
        for run in scenario["runs"]
    }

    def text(name, case, file):
        return (folders[name, case] / file).read_text()

    kept = [("team-cache", "control"), ("team-noisy-mpi", "fault"), ("team-too-big", "fault")]
    return seen | {
        "record.json": {" ".join(key): json.loads(text(*key, "record.json")) for key in kept},
        "output.log": sorted(text("team-cache", "control", "output.log").splitlines()),
        "stacks.txt": re.findall(
            r"(?m)^Process(?= \d+ of rank 0)|^.*hand_over.*$",
            text("team-stuck", "fault", "stacks.txt"),
        ),
    }


def run_with_settings(user):
    seen = command(
        "ddp-harness run team-rounding --target env:{venv} -e A=b --json out.json",
        user,
        DDP_HARNESS_TIMEOUT_SCALE="4",
        DDP_HARNESS_JOBS="1",
        DDP_HARNESS_RECORDS_LIMIT="1g",
        DDP_HARNESS_RECORDS_KEPT="3",
    )
    (scenario,) = seen["json"]["scenarios"]
    record = json.loads(Path(scenario["runs"][0]["log"]).with_name("record.json").read_text())
    return {
        "exit": seen["exit"],
        "outcomes": {run["case"]: run["outcome"] for run in scenario["runs"]},
        "scaled_deadline": record["spec"]["deadline"],
        "quick_import": record["spec"]["env"]["DDP_HARNESS_QUICK_IMPORT"],
    }


def listing(user):
    """Of a built-in scenario only the id is promised."""
    seen = command("ddp-harness list --json out.json", user)
    rows = [row if row["id"].startswith("team-") else {"id": row["id"]} for row in seen["json"]]
    return seen | {"json": rows}


def refused_settings(user):
    """A setting that is refused by name is one that is still read."""
    run, build = "ddp-harness run team-rounding --target {target}", "ddp-harness stack build"
    nowhere = {
        "XDG_CACHE_HOME": str(Path("cache").absolute()),
        "DDP_HARNESS_CHANNEL_ALIAS": Path("no-mirror").absolute().as_uri(),
    }
    lines = dict.fromkeys(("JOBS", "TIMEOUT_SCALE", "RECORDS_LIMIT", "RECORDS_KEPT"), run)
    lines |= {"RUNC": f"{run} --runtime runc", "CACHE_LIMIT": build, "CHANNEL_ALIAS": build}
    seen = {}
    for name, line in lines.items():
        setting = f"DDP_HARNESS_{name}"
        done = user.call(line, **(nowhere if line == build else {}) | {setting: "nonsense"})
        seen[setting] = {"exit": done.returncode, "named": setting in done.stdout + done.stderr}
    # Only an import into Docker reads this one.
    sources = (path.read_text() for path in user.checkout.glob("harness/**/*.py"))
    named = any("DDP_HARNESS_IMAGES_LIMIT" in source for source in sources)
    return seen | {"DDP_HARNESS_IMAGES_LIMIT": {"named": named}}


def targets_that_need_docker(user):
    """With no engine, the most that shows is what each is taken for."""
    expected = {
        "tao:absent@tao.txt": "unet",
        "my/trainer:1 --runtime runc": "--runtime docker",
        "image:my/trainer:1 --runtime runc": "--runtime docker",
    }
    runs = {name: user.call(f"ddp-harness run team-cache --target {name}") for name in expected}
    return {
        name: {"exit": done.returncode, expected[name]: expected[name] in done.stderr}
        for name, done in runs.items()
    }


def exported_script(user):
    seen = {"exit": user.call("ddp-harness export team-cache out --target {target}").returncode}
    Path("docker").write_text(DOCKER)
    Path("docker").chmod(0o755)
    path = f"PATH={Path.cwd()}:{os.environ['PATH']}"
    for line in (
        "sh out/run.sh",
        "sh out/run.sh control fix-more-shm",
        "CODE=10 sh out/run.sh fault",
        "CODE=10 sh out/run.sh control",
        "CODE=125 sh out/run.sh fault",
        "sh out/run.sh no-such-case",
        "ABSENT=1 IMAGE=mine sh out/run.sh",
    ):
        done = subprocess.run(["env", path, *line.split()], capture_output=True, text=True)
        seen[line] = {"exit": done.returncode, "cases": re.findall(r"(?m)^(\S+): ", done.stdout)}
    return seen | {"logs": {log.name: True for log in sorted(Path("out/logs").iterdir())}}


def options_in(text):
    """For each spelling, whether it takes a value."""
    listed = re.findall(r"(?m)^  (?:(-\w), )?(--[\w-]+)([ =]\S)?", text)
    return {flag: bool(value) for *flags, value in listed for flag in flags if flag}


def printed_by(script, user):
    done = user.call(f"python {shlex.quote(str(HERE / script))}")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def command_help(user):
    def options(text, commands):
        return options_in(text) | {name: options(**page) for name, page in commands.items()}

    return options(**printed_by("help_pages.py", user))


def pytest_help(user):
    options = options_in(user.call("pytest --help").stdout)
    ours = [flag for flag in options if flag.startswith("--ddp-")]
    return {flag: options.get(flag) for one in ours for flag in (one, one.replace("ddp-", ""))}


def collected(user, arguments, **env):
    done = user.call(f"pytest --collect-only -q --strict-markers {arguments}", **env)
    return {"exit": done.returncode, "tests": re.findall(r"(?m)::(\S+)$", done.stdout)}


def pytest_selection(user):
    markers = (f"-m {name}" for name in ("ddp_scenario", "torch", "mpi", "gpu", "stand_in"))
    lines = (*markers, "-k cache --target stack:reference --ddp-target stack:latest")
    seen = {line: collected(user, f"scenarios/ {line}") for line in (*lines, "-p no:ddp-harness")}
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return seen | {"-p harness.plugin": collected(user, "scenarios/ -p harness.plugin", **alone)}


def pytest_pyargs(user):
    """Only a wheel has the built-in scenarios inside the package."""
    build = [user.programs / "python", "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(build, cwd=user.checkout, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    seen = collected(user, "--pyargs harness", PYTHONPATH=str(Path("site").absolute()))
    return seen | {"tests": dict.fromkeys(seen["tests"], True)}


def github_action(user):
    action = yaml.safe_load((user.checkout / ".github/actions/gate/action.yml").read_text())
    inputs = action["inputs"]
    return {
        "inputs": {name: {"default": inputs[name].get("default")} for name in inputs},
        "required": [name for name in inputs if inputs[name].get("required")],
        "outputs": dict.fromkeys(action["outputs"], True),
    }


def writing_json(line):
    return partial(command, f"{line} --json out.json")


_GATE = "ddp-harness gate {target} --profile profile.toml --only team-cache"
_FILL = "'head -c 3000000 /dev/zero >/dev/shm/cache'"
IN_CONTAINERS = {
    "run": run_with_records,
    "run-with-settings": run_with_settings,
    "gate": writing_json(f"{_GATE} --only cma-vader"),
    "gate-with-waiver": writing_json(
        f"{_GATE} --only cma-vader --baseline baseline.json --command true"
    ),
    "size": writing_json(f"ddp-harness size shm --target {{target}} --command {_FILL}"),
    "compare": writing_json("ddp-harness compare results.json {target}"),
    "pytest": writing_json("pytest scenarios/ -k rounding --target {target} --runtime runc"),
    "export": exported_script,
    "refused-settings": refused_settings,
}
ON_THE_HOST = {
    "help": command_help,
    "list": listing,
    "profile": writing_json("ddp-harness profile profile.toml"),
    "triage": writing_json("ddp-harness triage job.log"),
    "triage-aftermath": writing_json("ddp-harness triage waiting.log"),
    "merge": writing_json("ddp-harness merge shard-1.json shard-2.json"),
    "report": partial(command, "ddp-harness report results.json --html r.html --markdown r.md"),
    "compare-saved": writing_json("ddp-harness compare results.json upgraded.json"),
    "targets": targets_that_need_docker,
    "pytest-help": pytest_help,
    "pytest-selection": pytest_selection,
    "pytest-pyargs": pytest_pyargs,
    "python-names": partial(printed_by, "public_names.py"),
    "github-action": github_action,
}


def observe(name, user):
    shutil.copytree(HERE / "project", ".", dirs_exist_ok=True)
    return (IN_CONTAINERS | ON_THE_HOST)[name](user)


def record(checkout, names):
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            text = json.dumps(observe(name, User(checkout, checkout / ".venv/bin")), indent=1)
        for place, stand_in in ((folder, "/project"), (checkout, "/checkout")):
            text = text.replace(str(place), stand_in)
        (PROMISED / f"{name}.json").write_text(f"{text}\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve(), sys.argv[2:])
