"""Runs the runtimes' contract on a host like most users': cgroup v2 and Yama, in a QEMU guest.

Usage, as root: python .ci/guest/run.py [SETUP...]
The CPU is emulated, unless DDP_HARNESS_GUEST_KVM=1. Logs are left in .ddp-harness/guest.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

from harness.conda.layout import prefixes_folder
from harness.conda.prefix import prefix_of
from harness.host import locks, paths
from harness.host.progress import to_stderr
from harness.runtimes.runc.binary import find_runc
from harness.targets.stack import Stack

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support import BARE  # noqa: E402

# In the order in which they run: the last leaves Yama at a scope that only a reboot undoes.
SETUPS = ("root", "session", "no-session", "docker", "kernel")
PROGRAMS = {
    "qemu-system-x86_64": "qemu-system-x86",
    "mmdebstrap": "mmdebstrap",
    "mke2fs": "e2fsprogs",
}
PYTHON_PACKAGES = (
    "docker",
    "hypothesis",
    "jinja2",
    "pydantic",
    "pytest",
    "pyyaml",
    "rich",
    "typer",
)
KERNEL_OPTIONS = (
    *("root=/dev/vda", "rw", "console=ttyS0", "loglevel=3", "panic=-1"),
    # These only spare the emulator work.
    *("mitigations=off", "norandmaps", "init_on_alloc=0", "audit=0", "cryptomgr.notests"),
)
DEADLINE_SECONDS = 2 * 3600


def main(wanted: list[str]) -> int:
    os.environ["PATH"] += ":/usr/sbin"
    if unknown := set(wanted) - set(SETUPS):
        sys.exit(f"There is no set-up {unknown.pop()}. Choose from {', '.join(SETUPS)}.")
    if os.geteuid() != 0 or not all(map(shutil.which, PROGRAMS)):
        sys.exit(f"Run this as root, with these installed: {' '.join(PROGRAMS.values())}")
    setups = [setup for setup in SETUPS if setup in wanted or not wanted]
    exchange = ROOT / paths.RECORDS_FOLDER / "guest"
    paths.remove_tree(exchange)
    exchange.mkdir(parents=True)
    shutil.copy(HERE / "job", exchange)
    (exchange / "setups").write_text(" ".join(setups))
    (exchange / "cache").write_text(str(paths.cache()))
    system = system_folder()
    with tempfile.TemporaryDirectory(dir=system.parent) as scratch:
        disk = project_disk(Path(scratch))
        to_stderr(f"booting; the logs are in {exchange}")
        boot(system, disk, exchange)
    passed = [judge(setup, exchange) for setup in setups]
    return 0 if all(passed) else 1


def system_folder() -> Path:
    """Built once for each recipe."""
    requirements = [f"{name}=={metadata.version(name)}" for name in PYTHON_PACKAGES]
    recipe = hashlib.sha256((HERE / "disk").read_bytes() + repr(requirements).encode())
    folder = paths.cache().with_name("ddp-harness-guest") / recipe.hexdigest()[:16]
    with locks.locked(folder.with_suffix(".lock")):
        if not folder.exists():
            to_stderr(f"building the guest's system in {folder} (once, a few minutes)")
            partial = folder.with_suffix(".partial")
            paths.remove_tree(partial)
            partial.mkdir()
            subprocess.run([HERE / "disk", partial, sys.executable, *requirements], check=True)
            partial.rename(folder)
    return folder


def project_disk(scratch: Path) -> Path:
    """This checkout, runc and the torch-free stack. 9p would be too slow to run them from."""
    stack = Stack(BARE, to_stderr)
    stack.filesystem()
    prefixes = (prefix_of(stack.lock), find_runc(to_stderr).parent.parent)
    cached = [path for prefix in prefixes for path in prefixes_folder().glob(f"{prefix.name}*")]
    stacks = scratch / "tree/cache" / prefixes_folder().relative_to(paths.cache().parent)
    stacks.mkdir(parents=True)
    subprocess.run(["cp", "-al", *cached, *prefixes_folder().glob("variant-*"), stacks], check=True)
    project = scratch / "tree/project"
    project.mkdir()
    parts = ("harness", "scenarios", "containers", "tests", "pyproject.toml")
    subprocess.run(["cp", "-a", *parts, project], cwd=ROOT, check=True)
    disk = scratch / "project.ext4"
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", scratch / "tree", disk, "3G"], check=True)
    return disk


def boot(system: Path, disk: Path, exchange: Path) -> None:
    # The emulated clock counts instructions, so a busy host makes no deadline in the guest pass.
    emulated = ["-accel", "tcg", "-cpu", "Nehalem", "-icount", "shift=2"]
    kvm = os.environ.get("DDP_HARNESS_GUEST_KVM") == "1"
    command = [
        *("qemu-system-x86_64", "-smp", "1", "-m", "2G", "-nodefaults", "-no-reboot"),
        *(["-accel", "kvm", "-cpu", "host"] if kvm else emulated),
        *("-display", "none", "-serial", f"file:{exchange / 'console.log'}"),
        *("-kernel", system / "vmlinuz", "-initrd", system / "initrd.img"),
        *("-append", " ".join(KERNEL_OPTIONS)),
        *("-drive", f"file={system / 'system.ext4'},format=raw,if=virtio,snapshot=on"),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
        *("-virtfs", f"local,path={exchange},mount_tag=exchange,security_model=mapped-file"),
    ]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, timeout=DEADLINE_SECONDS, check=True)
    except subprocess.SubprocessError as error:
        to_stderr(f"the guest failed: {error}")


def judge(setup: str, exchange: Path) -> bool:
    """Each file of tests has to have one that passed. Only an obstacle may make one skip."""
    report = exchange / f"{setup}.xml"
    if not report.exists():
        print(f"{setup}: FAILED, nothing ran; see job.log and console.log")
        return False
    cases = list(ElementTree.parse(report).iter("testcase"))
    skips = [skip.get("message", "") for case in cases for skip in case.iter("skipped")]
    passed = [case for case in cases if not len(case)]
    idle = {case.get("classname") for case in cases} - {case.get("classname") for case in passed}
    exit_code = (exchange / f"{setup}.exit").read_text().strip()
    unexplained = [skip for skip in skips if not skip.startswith(("runc: ", "docker: "))]
    good = exit_code == "0" and bool(passed) and not idle and not unexplained
    counts = f"{len(passed)} passed and {len(skips)} unsupported, of {len(cases)}"
    print(f"{setup}: {'ok' if good else 'FAILED'}, {counts}")
    if not good:
        print((exchange / f"{setup}.log").read_text(errors="replace"))
    return good


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
