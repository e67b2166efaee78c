import subprocess
import sys
from pathlib import Path

import pytest

from harness.conda.prefix import prefix_of
from support import cli, declare, judged, verdicts

pytestmark = pytest.mark.usefixtures("runc")


@pytest.fixture
def venv(tmp_path):
    folder = tmp_path / "my env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


def site_packages(venv):
    return next(venv.glob("lib/python3*/site-packages"))


def test_the_container_sees_the_environment_read_only_and_nothing_beside_it(venv, tmp_path):
    (site_packages(venv) / "only_here.py").write_text("ANSWER = 42")
    (tmp_path / "private").write_text("beside the environment")
    Path("link").symlink_to(venv)
    # As when one environment is made from another: the way to Python leads through a third place.
    (tmp_path / "hop").mkdir()
    (tmp_path / "hop/python").symlink_to(Path(sys.executable).resolve())
    (venv / "bin/python3").unlink()
    (venv / "bin/python3").symlink_to(tmp_path / "hop/python")
    script = f"""
        import os, sys, only_here
        from harness.inside import job
        open("/dev/shm/%d" % job.rank(), "wb").write(bytes(8 << 20))
        seen = [only_here.ANSWER, os.path.exists({str(tmp_path / "private")!r})]
        read_only = [bool(os.statvfs(p).f_flag & os.ST_RDONLY) for p in (sys.prefix, sys.base_prefix, "/usr")]
        job.report(seen + read_only, expected=[42, False, True, True, True])
    """  # noqa: E501
    declare(script=script, needs="['only_here']", control="Conditions(tmp='64m')")
    for name in ("my env", "link"):
        code, results, printed = judged("mine", "--target", f"env:{name}")
        assert (code, verdicts(results)) == (0, {"mine": "reproduced"}), printed


def test_a_missing_library_is_not_applicable_and_a_damaged_one_is_broken(venv):
    code, results, _ = judged("shm-enospc", "--target", f"env:{venv}")
    assert (code, results["scenarios"][0]["reason"]) == (3, "the target lacks torch")

    (site_packages(venv) / "torch").mkdir()
    (site_packages(venv) / "torch/__init__.py").write_text("from torch._C import *")
    code, results, printed = judged("shm-enospc", "--target", f"env:{venv}")
    assert (code, verdicts(results)) == (1, {"shm-enospc": "broken"})
    assert "No module named 'torch._C'" in printed


def test_an_environment_of_copies_gets_its_base_python_too():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "--copies", "venv"], check=True)
    declare()
    assert verdicts(judged("mine", "--target", "env:venv")[1]) == {"mine": "reproduced"}


def test_open_mpis_tools_beside_another_mpirun_are_not_open_mpi(venv):
    for name, says in (("mpirun", "HYDRA build details:\n Version: 4.2"), ("ompi_info", "")):
        (venv / "bin" / name).write_text(f"#!/bin/sh\necho '{says}'")
        (venv / "bin" / name).chmod(0o755)
    _, results, _ = judged("cma-vader", "--target", f"env:{venv}")
    assert results["scenarios"][0]["reason"] == "the target lacks openmpi"
    assert results["target"]["versions"]["mpich"] == "4.2"


@pytest.mark.slow
def test_a_conda_prefix(reference):
    _, results, printed = judged("shm-enospc", "--target", f"env:{prefix_of(reference.lock)}")
    assert verdicts(results) == {"shm-enospc": "reproduced"}, printed


def test_the_home_folder_is_never_shown(venv):
    done = cli("run", "--target", f"env:{venv}", env={"HOME": str(venv)})
    assert done.returncode == 2
    assert "the home folder" in done.stderr
