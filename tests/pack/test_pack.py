"""The pack, away from where it was made, on a Python that has none of our dependencies."""

import json
import os
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.cli import app
from harness.conda.prefix import prefix_of
from harness.core.errors import InputError
from harness.core.sizes import MIB
from harness.pack import host
from harness.pack.archive import FOLDER
from harness.reproduce import gpu_runs
from harness.results.reading import read_results
from harness.runtimes.runc.binary import runc_lock
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from support import cli

ON_GPU = sorted(one.scenario.id for one in catalogue.built_in() if gpus_of(one.scenario))
# Loopback is up on any host, and down in a new namespace.
_WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
os.execvp(sys.argv[1], sys.argv[1:])
"""
OFFLINE = ["unshare", "--net", sys.executable, "-c", _WITH_LOOPBACK]
HOSTS = {"runc": OFFLINE, "process": [*OFFLINE, "setpriv", "--bounding-set=-sys_admin"]}

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root takes the network away")
no_gpu = pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this host has a GPU")


@pytest.fixture(scope="module")
def archive(tmp_path_factory, runc):
    file = tmp_path_factory.mktemp("made") / "pack.tar.gz"
    done = cli("pack", "--to", str(file))
    assert done.returncode == 0, done.stderr
    return file


@pytest.fixture
def pack(archive):
    folder = Path("some where:else").absolute()
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    return folder / FOLDER


def run(pack, prefix, *arguments, within=(), **env):
    env = {"PATH": f"{prefix}/bin:{os.defpath}", **env}
    env |= {name: value for name, value in os.environ.items() if name.endswith("TIMEOUT_SCALE")}
    command = [*within, pack / "run", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def brought_back(pack):
    """Under another name, as on another machine."""
    (folder,) = (pack / "results").iterdir()
    folder = folder.rename(folder.name)
    return folder, read_results(folder / "results.json")


def bare_python():
    venv.create("env", symlinks=True)
    return Path("env").absolute()


def add_torch(folder):
    """One that is never imported."""
    (folder / "torch").mkdir(parents=True)
    (folder / "torch/__init__.py").write_text("raise ImportError('a stand-in')")
    (folder / "torch/version.py").write_text("__version__ = '2.9.0'\ncuda = '12.9'\n")


def test_it_is_small_and_has_no_compiled_code_but_runcs(archive):
    assert archive.stat().st_size <= 50 * MIB
    with tarfile.open(archive) as tar:
        names = [name for name in tar.getnames() if not name.startswith(f"{FOLDER}/cache/")]
    assert {f"{FOLDER}/yaml/LICENSE", f"{FOLDER}/yaml/loader.py"} <= {*names}
    assert not [name for name in names if name.endswith((".so", ".pyc", ".log"))]


@as_root
@no_gpu
@pytest.mark.parametrize("runtime", HOSTS)
def test_the_gpu_scenarios_lack_only_a_gpu(pack, runtime):
    add_torch(next(bare_python().glob("lib/*/site-packages")))
    done = run(pack, Path("env").absolute(), within=HOSTS[runtime])
    assert done.returncode == 3, done.stderr
    folder, results = brought_back(pack)
    assert [one.id for one in results.scenarios] == ON_GPU
    for one in results.scenarios:
        assert one.reason.startswith(f"{runtime} cannot impose gpus: this host has no NVIDIA GPU")
    only_a_gpu = done.stdout.count("lacks only a GPU")
    if runtime == "runc":
        assert f"runtime: runc {runc_lock().versions['runc']}" in done.stdout
        assert only_a_gpu == len(ON_GPU)
    else:
        assert "no container is used, since runc cannot start" in done.stdout
        assert only_a_gpu + done.stdout.count("process cannot impose shm") == len(ON_GPU)
    assert (folder / "run.log").read_text() == done.stdout
    assert json.loads((folder / gpu_runs.FILE).read_text()).keys() <= {*ON_GPU}


@as_root
@no_gpu
@pytest.mark.slow
@pytest.mark.parametrize("runtime", HOSTS)
def test_a_cpu_scenario_is_reproduced_beside_them(pack, reference, runtime):
    ids = ("nofile-ancdata", "fork-cuda")
    done = run(pack, prefix_of(reference.lock), *ids, within=HOSTS[runtime])
    assert done.returncode == 0, done.stdout + done.stderr
    folder, results = brought_back(pack)
    on_cpu, on_gpu = (next(one for one in results.scenarios if one.id == name) for name in ids)
    assert (on_cpu.verdict, on_cpu.runtime) == ("reproduced", runtime)
    assert "Too many open files" in (folder / on_cpu.runs[1].log).read_text()
    assert on_gpu.verdict == "unsupported"
    assert "lacks only a GPU" in done.stdout
    assert "with no CUDA, which the GPU scenarios need" in done.stdout


def test_a_torch_that_no_container_would_see_runs_in_none(pack):
    add_torch(Path("elsewhere"))
    done = run(pack, bare_python(), "fork-cuda", PYTHONPATH=os.path.abspath("elsewhere"))
    assert "no container is used, since torch is outside" in done.stdout


def test_wrong_input_is_explained(pack):
    prefix = bare_python()
    for arguments, says in (([], "has no torch"), (["fork-cud"], "Did you mean fork-cuda?")):
        done = run(pack, prefix, *arguments)
        assert (done.returncode, says in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("file", [".", "absent/pack.tar.gz"])
def test_a_place_that_cannot_take_the_pack_is_refused(file):
    with pytest.raises(InputError, match="Give --to a"):
        CliRunner().invoke(app, ["pack", "--to", file], catch_exceptions=False)


def test_a_python_that_is_not_its_prefixs_python3_gets_an_environment(monkeypatch):
    assert host.environment() == Path(sys.prefix)
    monkeypatch.setattr(sys, "prefix", os.getcwd())
    made = host.environment()
    assert (made / "bin/python3").samefile(sys.executable)
    assert "include-system-site-packages = true" in (made / "pyvenv.cfg").read_text()
