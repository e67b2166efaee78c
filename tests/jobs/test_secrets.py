"""A job file's secrets are in nothing that a command prints or leaves, whatever the job prints."""

from pathlib import Path

import pytest

from harness.core.facts import Facts
from harness.export.image import ExportedImage
from harness.export.reproducer import reproducer
from harness.jobs import secrets
from harness.profiles import read_profile
from harness.scenario import catalogue
from registries import Layout, entry, tar_of, write_stack_layer
from support import BARE, cli, declare

SMALL = f"stack:{BARE}"
JOB_FILE = """
services:
  train:
    shm_size: 64m
    env_file: team.env
    environment:
      SSHPASS: otter-one
      ALL_PROXY: ann:otter-two@squid:8080
      FLAGS: --lr 1 --comet-key otter-three
      MAX_TOKENS: "512"
"""
SCRIPT = """
import os, subprocess
subprocess.call("set -x; env; cat compose.yaml team.env; . ./team.env", shell=True)
raise ValueError("refused %s, %s" % (os.environ["SSHPASS"], os.environ["PLAIN"]))
"""
JOB = [
    *("--profile", "compose.yaml", "--copy", ".", "--env", "SSHPASS", "--env", "PLAIN"),
    *("--command", "set -x; python t.py --db-password otter-six"),
]
REPORTS = [f"--{kind}=../out/{kind}" for kind in ("json", "junit", "markdown", "html")]


@pytest.fixture(autouse=True)
def _project(_in_an_empty_folder, monkeypatch):
    for folder in ("project", "out"):
        Path(folder).mkdir()
    monkeypatch.chdir("project")
    Path("compose.yaml").write_text(JOB_FILE)
    Path("team.env").write_text("# Never give --token values\nDB_PWD=otter-four\n")
    Path("t.py").write_text(SCRIPT)
    monkeypatch.setenv("SSHPASS", "otter-one")
    monkeypatch.setenv("PLAIN", "otter-five")


def all_that_is_left(done):
    folders = map(Path, (".ddp-harness", "scenarios", "../out"))
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return {"terminal": done.stdout + done.stderr} | {
        str(path): path.read_text(errors="replace") for path in files
    }


def test_a_job_files_secrets_are_known_and_its_settings_stay():
    profile = read_profile(Path("compose.yaml"))
    assert profile.env == {"MAX_TOKENS": "512"}
    expected = {f"otter-{number}" for number in ("one", "two", "three", "four")}
    assert set(secrets.of_the_file(profile)) == expected


@pytest.mark.usefixtures("bare")
@pytest.mark.parametrize(
    "words",
    [
        pytest.param(["gate", SMALL, "--only", "command", *JOB, *REPORTS], marks=pytest.mark.slow),
        ["diagnose", SMALL, *JOB[:-1], "python t.py", "--keep", "refused", *REPORTS],
        pytest.param(["size", "shm", "--target", SMALL, *JOB, REPORTS[0]], marks=pytest.mark.slow),
        pytest.param(
            ["compare", SMALL, SMALL, "--only", "command", *JOB, *REPORTS], marks=pytest.mark.slow
        ),
    ],
    ids=lambda words: words[0],
)
def test_what_the_job_prints_of_them_is_kept_nowhere(words):
    left = all_that_is_left(cli(*words))
    assert [name for name, text in left.items() if "otter" in text] == []
    assert "refused (withheld), (withheld)" in "".join(left.values())
    assert any("MAX_TOKENS=512" in text for name, text in left.items() if name.endswith(".log"))
    if "--keep" in words:
        assert "(less the secrets in compose.yaml, team.env)" in left["terminal"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending", ['exec "$@"', 'set +x; echo "denied: $PLAIN"; exit 1; exec "$@"']
)
def test_nor_is_what_an_entrypoint_makes_of_them(bare, ending):
    layout = Layout(Path("../image"))
    write_stack_layer(bare, Path("../stack.tar"))
    script = entry("entry", f'#!/bin/sh\nset -x\nexport URL="db/$PLAIN"\n{ending}', mode=0o755)
    layers = [layout.layer_from(Path("../stack.tar")), layout.layer(tar_of(script), bytes)]
    layout.list(layout.image(layers, Env=[f"PATH={bare.env['PATH']}"], Entrypoint=["/entry"]))
    only = ["--only", "entrypoint", "--only", "command"]
    left = all_that_is_left(cli("gate", "oci:../image", *only, *JOB, *REPORTS))
    assert [name for name, text in left.items() if "otter" in text] == []
    assert ("denied: (withheld)" if "denied" in ending else "db/(withheld)") in left["../out/json"]


def test_a_scenarios_secret_is_neither_shown_nor_exported():
    env = "Conditions(env={'HUB_TOKEN': 'otter-one', 'DEPTH': '3'})"
    (mine,) = catalogue.load(declare(fault=env, fixes=f"{{'log-in': {env}}}") / "scenario.py")
    image = ExportedImage("trainer:1", Facts(python="python3"))
    files = reproducer(mine, image)
    assert "-e HUB_TOKEN -e DEPTH=3" in files["run.sh"]
    shown = [cli("show", "mine", "--for", "docker").stdout, cli("list", "--json", "-").stdout]
    assert all("HUB_TOKEN" in text for text in shown)
    assert "otter" not in "".join([*files.values(), *shown])
