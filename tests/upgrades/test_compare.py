import json
import re
import shlex
import uuid
from pathlib import Path

import pytest

from support import BARE, ROOT, VADER_FIX, cli

BANNER = 'ENTRYPOINT ["/bin/sh", "-c", "echo === TAO Toolkit ===; exit 9"]'
LISTING = """Configuration of the TAO Toolkit Instance
task_group:
model:
dockers:
{repository}:
{tag}:
docker_registry: registry.invalid
tasks:
1. classification_tf1
format_version: 3.0
toolkit_version: {tag}
"""


def compared(*arguments):
    done = cli("compare", *arguments, "--json", "-")
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout), done.stderr


def changes(comparison):
    return {change["id"]: (change["old"], change["new"]) for change in comparison["changes"]}


@pytest.mark.slow
def test_latest_is_no_worse_than_reference_and_the_way_back_is(runc):
    code, comparison, printed = compared("stack:reference", "stack:latest", "--only", "cma-vader")
    assert (code, changes(comparison)) == (0, {"cma-vader": ("reproduced", "not-reproduced")})
    assert "openmpi: 4.1.6 -> 5." in printed
    assert {workaround["state"] for workaround in comparison["workarounds"]} == {"can-go"}

    Path("latest.json").write_text(json.dumps(comparison["new"]))
    reports = ["--junit", "c.xml", "--markdown", "c.md", "--html", "c.html"]
    code, comparison, _ = compared("latest.json", "stack:reference", *reports)
    assert (code, changes(comparison)) == (1, {"cma-vader": ("not-reproduced", "reproduced")})
    assert 'failures="1"' in Path("c.xml").read_text()
    assert all("Workarounds still needed" in Path(name).read_text() for name in ("c.md", "c.html"))


@pytest.mark.slow
def test_the_docs_replay_of_the_tao_report(derive, monkeypatch):
    monkeypatch.delenv("OVERRIDE_REGISTRY", raising=False)
    repository = f"ddp-harness-test/{uuid.uuid4().hex[:12]}"
    releases = {
        "old": ("4.0.1", BARE, []),
        "new": ("5.0.0", f"{BARE}+ucx=1.18", [f"ENV {VADER_FIX}"]),
    }
    for name, (tag, stack, settings) in releases.items():
        derive(BANNER, *settings, stack=stack, tag=f"registry.invalid/{repository}:{tag}")
        Path(f"{name}.txt").write_text(LISTING.format(repository=repository, tag=tag))
    command, shown = re.findall(
        r"```\w+\n(.*?)```", (ROOT / "docs/how-to/check-an-upgrade.md").read_text(), re.S
    )
    code, comparison, printed = compared(*shlex.split(command)[2:])
    assert code == 0, printed
    assert [line for line in shown.splitlines() if line not in printed.splitlines()] == []
    assert changes(comparison) == {"cma-vader": ("reproduced", "mitigated")}
    assert "can-go" not in {workaround["state"] for workaround in comparison["workarounds"]}
    versions = comparison["new"]["target"]["versions"]
    assert (versions["python"][:4], sorted(versions)) == ("3.6.", ["openmpi", "python", "ucx"])


@pytest.mark.slow
def test_the_libraries_say_which_baked_in_settings_they_ignore(derive):
    read = "OMPI_MCA_btl_vader_eager_limit=8192 UCX_MM_SEG_SIZE=16k UCX_TLS=sm,self,tcp"
    read += " OMPI_MCA_mca_base_env_list=TOKEN=hunter2"
    unknowable = "OMPI_MCA_rmaps_base_oversubscribe=1 UCX_CUDA_IPC_CACHE=n UCX_HOME=/opt"
    settings = f"ENV {VADER_FIX} UCX_MISSPELT=y {read} {unknowable}"
    files = {"/root/.openmpi/mca-params.conf": "# btl = none\nbtl_openib_allow_ib = 1\n"}
    old = derive(settings, files=files)
    new = derive(settings, files=files, stack="latest+pytorch=none+mpi4py=none+numpy=none")
    code, comparison, printed = compared(old, new, "--only", "cma-vader")
    assert code == 0, printed
    assert {one["name"]: one["read_before"] for one in comparison["ignored_settings"]} == {
        "OMPI_MCA_btl_vader_single_copy_mechanism": True,
        "OMPI_MCA_btl_openib_allow_ib": True,
        "UCX_MISSPELT": False,
    }
    assert "single_copy_mechanism, in ENV: ompi_info lists no such setting" in printed
    assert "hunter2" not in "".join(path.read_text() for path in Path().rglob("*.json"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.json", "stack:latest"], "cannot read absent.json"),
        (["stack:reference", "stack:latets"], "Did you mean latest"),
        (["saved.json", "stack:latest", "--only", "cma-ucx"], "has no result for 'cma-ucx'"),
        (["saved.json", "saved.json", "--json", "saved.json"], "a file of its own"),
    ],
)
@pytest.mark.commands
def test_wrong_input_is_found_before_anything_runs(arguments, words):
    target = {"name": "x", "digest": "", "versions": {}}
    Path("saved.json").write_text(json.dumps({"format": 1, "target": target, "scenarios": []}))
    done = cli("compare", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert not Path(".ddp-harness").exists()
