"""pytest over several machines: shards, remote workers, and workers that are lost."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness.host import paths
from harness.pytest_front import record_transfer
from harness.pytest_front.places import Place
from harness.runner import retention
from sshd import private_sshd
from support import BARE, NO_ENGINE, ROOT, cli, declare, verdicts

pytestmark = pytest.mark.commands

ENV = f"env:{sys.prefix}"
STACK = f"stack:{BARE}"
# With no engine every scenario is `unsupported` at once, which is enough to follow it about.
SKIPPING = ("--runtime", "docker")


def run_pytest(*arguments, env=None):
    # Other plugins take longer to load than these tests take to run.
    plugins = ["-p", "xdist.plugin", "-p", "harness.plugin", "-p", "no:cacheprovider"]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", **(env or {})}
    return subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, *map(str, arguments)],
        env={**os.environ, **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def saved(pattern):
    return [json.loads(path.read_text()) for path in sorted(Path().glob(pattern))]


@pytest.mark.usefixtures("runc")
@pytest.mark.slow
def test_shards_of_a_matrix_of_targets_merge_into_one_verdict():
    declare("one")
    declare("two", needs="['torch']")
    Path("test_other.py").write_text("def test_other(): assert 1 + 1 == 2")
    targets = ("--target", ENV, "--target", STACK, "--runtime", "runc")
    done = [
        run_pytest(*targets, "--shard", f"{i}/3", "--json", f"{i}-{{target}}.json", "-q")
        for i in (1, 2, 3)
    ]
    assert [one.returncode for one in done] == [0, 0, 0], [one.stdout for one in done]
    # The dear ones have a shard each, and both skip.
    assert ["1 passed, 1 skipped" in done[0].stdout, "2 passed" in done[2].stdout] == [True, True]
    files = sorted(Path().glob("?-*.json"))
    assert cli("merge", *files, "--json", "all-{target}.json").returncode == 0
    expected = {"one": "reproduced", "two": "not-applicable"}
    assert [verdicts(results) for results in saved("all-*")] == [expected, expected]
    assert cli("merge", *(file for file in files if "-env-" in file.name)).returncode == 3


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["loadscope", "loadfile", "loadgroup", "worksteal"])
def test_each_way_of_distributing_gives_whole_results(mode):
    for name in "abc":
        declare(name)
    done = run_pytest(*SKIPPING, "-n", "2", "--dist", mode, "--json", "out.json", env=NO_ENGINE)
    (results,) = saved("out.json")
    assert ([*verdicts(results)], results["incomplete"]) == (["a", "b", "c"], None)
    assert "no verdict" not in done.stdout


@pytest.mark.parametrize(
    "options", [[], ["--shard", "1/2", "--json", "/dev/full"]], ids=["nothing-judged", "unwritten"]
)
def test_pytests_own_reports_are_not_green_when_the_plugin_fails_the_session(options):
    declare()
    done = run_pytest(*SKIPPING, "--junitxml=a.xml", *options, env=NO_ENGINE)
    assert (done.returncode, "1 skipped, 1 error" in done.stdout) == (1, True), done.stdout
    assert 'errors="1" failures="0" skipped="1" tests="2"' in Path("a.xml").read_text()


def test_the_results_take_the_place_of_no_declaration():
    declaration = declare() / "scenario.py"
    done = run_pytest(*SKIPPING, "--json", declaration, env=NO_ENGINE)
    assert (done.returncode, declaration.exists()) == (4, True)


def test_a_spare_shard_passes_unless_nothing_was_selected():
    declare()
    assert run_pytest("--shard", "2/2", "--json", "spare.json", "-n", "1").returncode == 0
    (spare,) = saved("spare.json")
    assert (spare["shard"]["selection"], spare["incomplete"]) == (["mine"], None)
    assert run_pytest("--shard", "2/2", "-k", "nothing").returncode == 5


@pytest.mark.parametrize(
    ("hook", "options"),
    [
        ("pytest_runtest_teardown():\n pytest.exit('enough', returncode=0)", []),
        ("pytest_runtest_call(item):\n if 'two' in item.name: os._exit(9)", ["-n", "1"]),
        ("pytest_runtest_call(item):\n if 'two' in item.name: os._exit(9)", []),
    ],
    ids=["exit-0", "crashed-worker", "killed"],
)
def test_a_lost_scenario_is_never_green(hook, options):
    declare("one")
    declare("two")
    Path("conftest.py").write_text(f"import os, pytest\ndef {hook}")
    Path("out.json").write_text("an earlier run's")
    # As a shard, its skips alone would pass.
    Path("pytest.ini").write_text("[pytest]\naddopts = --ddp-shard=1/2 --ddp-json=out.json")
    declare("uno")
    declare("one-more")
    done = run_pytest(*SKIPPING, *options, env=NO_ENGINE)
    assert done.returncode != 0, done.stdout
    (results,) = saved("out.json")
    assert (verdicts(results), results["incomplete"]["pending"]) == (
        {"one": "unsupported"},
        ["two"],
    )


def test_a_verdict_is_not_replaced_by_that_of_another_scenario_with_its_id():
    declare(parent="here")
    declare(parent="there")
    done = run_pytest(*SKIPPING, "--shard", "1/2", "--json", "out.json", env=NO_ENGINE)
    assert (done.returncode, "two scenarios have the id mine" in done.stdout) == (1, True)
    assert "two scenarios have the id mine" in saved("out.json")[0]["incomplete"]["reason"]


DIE_WHILE_COLLECTING = """
import os, time
def pytest_xdist_node_collection_finished():
    open("collected", "w").close()
def pytest_collection_modifyitems():
    while os.environ["PYTEST_XDIST_WORKER"] == "gw1":
        os._exit(9) if os.path.exists("collected") else time.sleep(0.05)
"""


def test_a_worker_that_dies_while_collecting_is_not_the_success_that_xdist_makes_of_it():
    declare()
    Path("conftest.py").write_text(DIE_WHILE_COLLECTING)
    done = run_pytest("-n", "2", "--max-worker-restart", "0")
    assert "incomplete: no verdict on mine[stack:reference]" in done.stdout
    assert done.returncode == 1


@pytest.mark.slow
def test_a_worker_that_cannot_start_is_not_restarted_for_ever():
    declare()
    Path("python").write_text(f'#!/bin/sh\nPYTEST_ADDOPTS=--unknown exec {sys.executable} "$@"')
    Path("python").chmod(0o755)
    done = run_pytest("-d", "--tx", "popen//python=./python")
    assert "maximum crashed workers reached: 4" in done.stdout
    assert done.returncode != 0


@pytest.fixture
def far_host(tmp_path, bare):
    """An xdist specification of a host that has the project, and cannot see the caller's folder."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("hiding the caller's folder needs a mount namespace")
    near, far, python = tmp_path / "near", tmp_path / "far", tmp_path / "python"
    near.mkdir()
    hide = f'mount -t tmpfs none {shlex.quote(str(near))} && exec {sys.executable} "$@"'
    python.write_text(f'#!/bin/sh\nexec unshare --mount sh -c {shlex.quote(hide)} sh "$@"\n')
    python.chmod(0o755)
    passed = ("PATH", "PYTHONPATH", "DDP_HARNESS_TIMEOUT_SCALE")
    environment = {name: os.environ[name] for name in passed if name in os.environ}
    # sshd takes HOME from the account, and passes on none of the settings that a download needs.
    environment["XDG_CACHE_HOME"] = str(paths.cache().parent)
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.chdir(near)
    with private_sshd(tmp_path / "sshd", environment) as server:
        yield f"ssh={server.alias}//ssh_config={server.config}//python={python}//chdir={far}", far


@pytest.mark.usefixtures("runc")
def test_records_come_back_from_a_remote_worker(far_host):
    spec, far = far_host
    declare("one")
    declare("two", fixes="{'prayer': Conditions()}")
    check = "import os\ndef test_it(): assert not os.environ.get('PYTEST_ADDOPTS')"
    Path("scenarios/test_environment.py").write_text(check)
    shutil.copytree("scenarios", far / "scenarios")
    (far / "its-own").symlink_to(sys.prefix)
    targets = ("--target", STACK, "--target", "env:its-own", "--runtime", "runc")
    done = run_pytest("scenarios/", "-d", "--tx", f"2*{spec}", *targets, "--json", "{target}.json")
    assert (done.returncode, "2 failed, 3 passed" in done.stdout) == (1, True), done.stdout
    assert not (far / "_pytest").exists()
    theirs = sorted(path.parent.name for path in far.glob(".ddp-harness/*/*/record.json"))
    assert len(retention.invocations(far / ".ddp-harness")) == 1
    shutil.rmtree(far)
    assert sorted(p.parent.name for p in Path().glob(".ddp-harness/*/*/*/record.json")) == theirs
    printed = re.findall(r"(?m)(?:^records?: +|--scenarios )(\S+)$", done.stdout)
    assert len(printed) >= 5
    assert [path for path in printed if not os.listdir(path)] == []
    runs = [run for one in saved("*.json") for entry in one["scenarios"] for run in entry["runs"]]
    faults = [Path(run["log"]).read_text() for run in runs if run["case"] == "fault"]
    assert ["No space left on device" in log for log in faults] == [True] * 4


@pytest.fixture
def second_engine():
    if os.geteuid() or not shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("a second engine needs root and dockerd")
    command = [ROOT / ".ci/docker-engine", "sh", "-c", "echo $DOCKER_HOST; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        address = it.stdout.readline().strip()
        assert address
        yield address


@pytest.mark.slow
@pytest.mark.usefixtures("docker")
def test_each_worker_runs_on_its_own_engine(second_engine):
    from docker import APIClient

    declare()
    workers = [f"popen//env:DOCKER_HOST={one}" for one in (second_engine, *NO_ENGINE.values())]
    options = [word for spec in ("popen", *workers) for word in ("--tx", spec)]
    done = run_pytest("--dist", "each", *options, "--target", STACK, "--runtime", "docker")
    assert "2 passed, 1 skipped" in done.stdout, done.stdout
    assert f"no scenario was judged on {STACK} by gw2" in done.stdout
    assert "/nonexistent/docker.sock" in done.stdout
    assert done.returncode == 1
    # Neither took the other's run for its own.
    (records,) = Path(".ddp-harness").glob("*/gw1")
    kept = [[*map(Path.read_text, one.glob("*/record.json"))] for one in (records, records.parent)]
    assert [sum("workload.py" in text for text in one) for one in kept] == [3, 3]
    assert max(map(len, kept)) <= 4  # and one probe each, unless its facts were kept
    with closing(APIClient(second_engine)) as client:
        now = int(time.time()) + 1
        started = list(client.events(since=1, until=now, filters={"event": "start"}, decode=True))
    assert len(started) == len(kept[0])


@pytest.mark.parametrize(
    "parcel",
    [
        {"../../output.log": ""},
        {"/output.log": ""},
        {"ab/../../output.log": ""},
        {"ab/conftest.py": ""},
        {"ab/output.log\n": ""},
        {"ab/output.log": None},
        {"ab/output.log": "x" * 101},
        ["ab/output.log"],
    ],
)
def test_a_parcel_that_is_no_record_is_refused(parcel, monkeypatch):
    monkeypatch.setattr(record_transfer, "MOST_FILE", 100)
    with pytest.raises(ValueError, match="file"):
        record_transfer.Receiver(Path("a/b/records")).unpack(parcel, "gw0")
    assert os.listdir() == []


def test_what_is_sent_and_what_is_kept_are_bounded(monkeypatch):
    monkeypatch.setattr(record_transfer, "MOST_FILE", 100)
    monkeypatch.setattr(record_transfer, "MOST_IN_ALL", 150)
    Path("far/ab").mkdir(parents=True)
    Path("far/ab/record.json").write_text("{}")
    Path("far/ab/output.log").write_text(f"héad{'.' * 1000}tail")
    place = Place(name="gw0", records="near/gw0", root=".", is_remote=True)
    first, second = (record_transfer.Sender(Path("far"), Path(), place) for _ in range(2))
    parcel = first.parcel("")
    assert (first.parcel("ab"), second.parcel(""), second.parcel("ab")) == ({}, {}, parcel)
    receiver = record_transfer.Receiver(Path("near"))
    receiver.unpack(parcel, "gw0")
    assert re.fullmatch(r"(?s)héad.*cut here.*tail", Path("near/gw0/ab/output.log").read_text())
    with pytest.raises(ValueError, match="they are over"):
        receiver.unpack(parcel, "gw1")
