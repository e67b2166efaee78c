import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from profiles import GIB, SAMPLES, pod, read, run, sbatch, service

from harness.cli.profile import profile
from harness.core.errors import InputError
from harness.gate.scope import profile_entry
from harness.jobs import secrets
from harness.profiles import read_profile, write_change
from harness.profiles.profile import Change
from harness.profiles.toml import KEYS
from support import ROOT, cli

CONTRACT = {
    *("shm", "memory", "cpus", "pids", "ulimits", "cap_add", "cap_drop", "seccomp", "user"),
    *("read_only", "env", "gpus", "assumed", "dropped"),
}


def test_json_alone_goes_to_standard_output():
    Path("job").write_text(SAMPLES["compose.yaml"])
    done = cli("profile", "job", "--select", "train", "--json", "-")
    document = json.loads(done.stdout)
    assert document.keys() >= CONTRACT
    assert (document["shm"], document["ulimits"]["nofile"]) == (2 * GIB, [1024, 4096])


def test_a_file_that_is_no_profile_is_an_input_error():
    Path("job").write_text("name: something else\n")
    done = cli("profile", "job", "--json", "-")
    assert (done.returncode, done.stdout) == (2, "")
    assert "error: job: it is not a kind of file" in done.stderr


def test_the_text_shows_limits_and_notes_beside_a_json_file(capsys):
    Path("job").write_text(SAMPLES["train.sh"])
    profile(Path("job"), json_file="out.json")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == ["job (docker run, trainer)", "shm 2 GiB", "memory 16 GiB"]
    assert {"ulimits memlock=unlimited", "dropped the mount on /data is not made"} <= set(lines)
    assert json.loads(Path("out.json").read_text())["platform"] == "docker"


def test_nodes_are_shown_only_where_the_file_has_them(capsys):
    for sample, count in (("train.sbatch", 4), ("train.sh", None)):
        Path("job").write_text(SAMPLES[sample])
        profile(Path("job"), json_file="out.json")
        assert re.findall(r"nodes +(\d+)", capsys.readouterr().out) == ["4"] * bool(count)
        assert json.loads(Path("out.json").read_text())["nodes"] == count


def test_a_default_and_an_unknown_are_marked_here_and_in_the_gates_summary(capsys):
    found = read(run("-m $M --gpus $G --cpus 2"))
    profile(found.path)
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert lines >= {"shm 64 MiB (the default)", "memory no limit (cannot tell)", "cpus 2"}
    assert profile_entry(found).limits == (
        "shm 64 MiB (the default), memory no limit (cannot tell), CPUs 2, "
        "GPUs not set (cannot tell)"
    )


def test_a_piped_file_is_read_and_neither_it_nor_a_secret_setting_is_shown():
    command = [sys.executable, "-m", "harness", "profile", "-", "--json", "-"]
    command += ["--set", "S=3g", "--set", "API_KEY=long-horse"]
    text = "# long-zebra\n" + run("--shm-size $S -e API_KEY -e COPY=$API_KEY")
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert json.loads(done.stdout)["shm"] == 3 * GIB
    assert "long-" not in done.stdout + done.stderr


def test_a_fix_is_written_for_a_file_that_can_be_read_only_once():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[run("-m $M")]).start()
    edits = write_change(read_profile(Path("pipe"), None, ["M=1g"]), Change(memory=2 * GIB))
    assert [edit.text for edit in edits] == ["-m 2g"]


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        (run("-m $M"), "M=1g"),
        (run("-m ${M:-9g}"), "M=1g"),
        ("M=$(free)\n" + run("-m $M"), "M=1g"),
        ("[ $# = 0 ] && exit 1\n" + run("-m $1"), "1=1g"),
        (f'if [ -n "$BIG" ]; then {run("-m 1g")} else {run("-m 9m")} fi', "BIG=yes"),
        (service("mem_limit: '${M}'"), "M=1g"),
        (pod("resources: {limits: {memory: '${M}'}}"), "M=1Gi"),
        (sbatch("--mem=$M"), "M=1G"),
    ],
)
def test_set_supplies_what_the_file_leaves_open(text, setting):
    found = read(text, settings=[setting])
    assert (found.memory, found.unknown, found.source.typed) == (GIB, (), [f"--set={setting}"])
    assert not any("changes nothing" in note for note in found.dropped)


@pytest.mark.parametrize(
    "text",
    [
        "T=$X\n" + run("-e HF_TOKEN=$T"),
        "docker run trainer:1 go --token $X",
        "secrets: {X: }\nrun: A=$X python t.py",
    ],
)
def test_a_setting_is_secret_where_the_file_uses_it_as_one(text):
    found = read(text, settings=["X=long-horse"])
    assert "horse" not in repr((found, found.source.typed))
    assert "long-horse" in secrets.of_the_file(found)


def test_a_setting_that_is_idle_or_malformed_is_said_to_be():
    found = read("M=1g\n" + run("-m $M"), settings=["M=9g"])
    assert (found.memory, found.dropped[-1][:23]) == (GIB, "--set M changes nothing")
    with pytest.raises(InputError, match=r"^a --set is not NAME=VALUE"):
        read(run(""), settings=["M:horse"])


def test_the_manuals_toml_is_read_and_has_every_key():
    text = re.search(
        r"```toml\n(.*?)```", (ROOT / "docs/reference/job-files.md").read_text(), re.DOTALL
    )[1]
    found = read(text)
    assert (found.swap, found.volumes, found.dropped) == (4 * GIB, ("/tmp",), ())
    assert [key for key in KEYS if not re.search(rf"(?m)^\[?{key}\b", text)] == []
