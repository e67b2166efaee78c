import json
import re
from pathlib import Path

from profiles import GIB, SAMPLES, read

from harness.cli.profile import profile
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


def test_the_manuals_toml_is_read_and_has_every_key():
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs/profiles.md").read_text(), re.DOTALL)[1]
    found = read(text)
    assert (found.swap, found.volumes, found.dropped) == (4 * GIB, ("/tmp",), ())
    assert [key for key in KEYS if not re.search(rf"(?m)^\[?{key}\b", text)] == []
