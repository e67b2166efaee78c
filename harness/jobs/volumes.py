"""What is mounted for the user's job: the folders that they name, and those of the job file."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.core.errors import InputError
from harness.core.mounts import Mount
from harness.host.folders import mountable
from harness.inside import layout
from harness.profiles.profile import Profile

_THE_RUNTIMES = ("/dev", "/proc", "/sys", layout.ROOT)
# A job file mounts the host's settings and sockets there. An empty folder would hide the image's.
_OF_THE_SYSTEM = ("/etc", "/run", "/var/run", "/usr", "/lib", "/bin")


class Volumes(NamedTuple):
    mounts: tuple[Mount, ...]
    # Those of the job file that have nothing to stand in for them.
    unsupplied: tuple[str, ...]


def volumes_of(typed: Sequence[str], profile: Profile, *, is_the_job: bool) -> Volumes:
    """`typed` are the values of --mount, which take the place of the file's."""
    mounts: dict[str, Mount] = {}
    for mount in map(_read, typed):
        if mounts.setdefault(mount.target, mount) != mount:
            raise InputError(f"--mount gives {mount.target} twice", "Keep one.")
    given, unsupplied = list(mounts), []
    for target in dict.fromkeys((*profile.mounts, *profile.volumes)):
        own, is_supplied = _of_the_file(target, profile) if is_the_job else (None, False)
        is_covered = target in given or (_is_below(target, given) and not is_supplied)
        if target in ("/", "/tmp") or _is_below(target, _THE_RUNTIMES) or is_covered:
            continue
        mounts.update({target: own} if own else {})
        unsupplied += [] if is_supplied or any(_is_below(g, [target]) for g in given) else [target]
    return Volumes(tuple(mounts.values()), tuple(unsupplied))


def source_of(text: str) -> str:
    """Of a --mount, which need not be valid."""
    return _ends(text)[0]


def _ends(text: str) -> tuple[str, str]:
    source, _, target = text.removesuffix(":rw").removesuffix(":ro").rpartition(":")
    return os.path.expanduser(source), target


def _read(text: str) -> Mount:
    (source, target), writable = _ends(text), not text.endswith(":ro")
    if not source or not target.startswith("/"):
        way_out = "Give a folder of this host and an absolute path, such as ./data:/data."
        raise InputError(f"--mount {text!r} is not SRC:DST", way_out)
    target = "/" + posixpath.normpath(target).lstrip("/")
    if target == "/" or _is_below(target, _THE_RUNTIMES):
        raise InputError(f"--mount cannot cover {target}", "Choose another path in the container.")
    path = mountable(Path(source))
    return Mount(target, str(path), writable and path.is_dir())


def _of_the_file(target: str, profile: Profile) -> tuple[Mount | None, bool]:
    """And whether that is what the job would have."""
    origin = profile.origins.get(target)
    writable = target in profile.volumes or profile.platform == "slurm"  # whose reader cannot tell
    kind = origin.kind if origin else "elsewhere"
    if origin and kind == "host":
        try:
            path = mountable(Path(origin.path))
            return Mount(target, str(path), writable and path.is_dir()), True
        except InputError:  # it is on another machine, or is a socket or a device
            pass
    may_be_a_file = PurePosixPath(target).suffix or _is_below(target, _OF_THE_SYSTEM)
    if may_be_a_file and kind not in ("scratch", "volume"):
        return None, False
    return Mount(target, None, writable, inherits=kind == "volume"), kind == "scratch"


def _is_below(path: str, folders: Sequence[str]) -> bool:
    return any(PurePosixPath(path).is_relative_to(folder) for folder in folders)
