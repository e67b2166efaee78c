"""Which cgroup this user can give a runc container, and with which controllers."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness.inside import procfs

_CONTROLLERS = ("memory", "pids", "cpu")


@dataclass(frozen=True, kw_only=True)
class Cgroups:
    version: int
    controllers: frozenset[str] = frozenset()
    swap_accounting: bool = False
    # The cgroup is asked of the user's systemd rather than made directly.
    systemd: bool = False

    def path(self, container: str) -> str:
        # runc puts a relative path below the caller's cgroup on v1, so that the caller's limits
        # still hold, and beside it on v2, where a cgroup with processes can have no children.
        return f"user.slice:runc:{container}" if self.systemd else container


def detect(root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> Cgroups:
    memberships = {
        controller: path.lstrip("/")
        for _, controllers, path in (line.split(":", 2) for line in own.read_text().splitlines())
        for controller in controllers.split(",")
    }
    if (root / "cgroup.controllers").exists():
        return _detect_v2(root, root / memberships.get("", ""))
    writable = frozenset(
        name
        for name in _CONTROLLERS
        if name in memberships and _may_make_cgroup(_v1_folder(root / name, memberships[name]))
    )
    swap = (root / "memory/memory.memsw.limit_in_bytes").exists()
    return Cgroups(version=1, controllers=writable, swap_accounting=swap)


def _v1_folder(mount: Path, membership: str) -> Path:
    # In a container with no cgroup namespace the mount is the caller's own cgroup.
    return mount / membership if (mount / membership).exists() else mount


def _detect_v2(root: Path, own: Path) -> Cgroups:
    parent = own if own == root else own.parent
    # Only the true root, which has no cgroup.type, may hold processes and limited children at once.
    crowded = (parent / "cgroup.type").exists() and procfs.text(str(parent / "cgroup.procs"))
    if _may_make_cgroup(parent) and not crowded:
        offered, systemd = parent, False
        # On its way down runc enables every controller that it may.
        while offered != root and os.access(offered.parent / "cgroup.subtree_control", os.W_OK):
            offered = offered.parent
    elif _has_user_systemd():
        uid = os.getuid()
        offered, systemd = root / f"user.slice/user-{uid}.slice/user@{uid}.service", True
    else:
        return Cgroups(version=2)
    controllers = (procfs.text(str(offered / "cgroup.controllers")) or "").split()
    # The root has no memory files of its own to look at.
    swap = any([*offered.glob("memory.swap.max"), *offered.glob("*/memory.swap.max")])
    return Cgroups(
        version=2,
        controllers=frozenset(controllers) & set(_CONTROLLERS),
        swap_accounting=swap,
        systemd=systemd,
    )


def _may_make_cgroup(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and os.access(folder / "cgroup.procs", os.W_OK)


def _has_user_systemd() -> bool:
    runtime_folder = os.environ.get("XDG_RUNTIME_DIR")
    has_bus = bool(runtime_folder) and Path(runtime_folder or "", "bus").is_socket()
    return os.getuid() != 0 and has_bus and shutil.which("systemctl") is not None
