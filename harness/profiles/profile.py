"""The limits and environment of the user's production job, and a change to them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal

from harness.core.scheduling import ANYWHERE, Scheduling
from harness.inside.secrecy import WITHHELD

HOST: Final = "host"
ALL: Final = "all"
DEFAULT_FILTER: Final = "default"
UNCONFINED: Final = "unconfined"


@dataclass(frozen=True)
class Origin:
    """Where the content of a mount comes from."""

    # "host": a bind of the machine on which the file is used. "scratch": empty, and the job's own.
    # "volume": Docker's, which starts with the image's files. "elsewhere": not to be had here.
    kind: Literal["host", "scratch", "volume", "elsewhere"]
    # For "host". It is absolute, and need not exist.
    path: str = ""


SCRATCH: Final = Origin("scratch")
VOLUME: Final = Origin("volume")
ELSEWHERE: Final = Origin("elsewhere")

# How the name of an unknown setting ends. What comes before may be the user's own words.
_SETTINGS = {
    "gpus": r"gpus?|GPUs|\[GPU\]\.value|devices\[\d+\]\.count|gres|--gpus-per-\w+",
    "shm": r"shm|shm[-_]size|sharedMemorySize|shared_memory|sizeLimit|IPC mode",
    "memory": r"(?<!shared_)memory( limit)?|mem_limit|\[MEMORY\]\.value|--mem(-per-\w+)?",
    "cpus": r"cpus?|\[VCPU\]\.value|--cpus-per-\w+|--ntasks[\w-]*|cpu[-_]quota|cpuset",
    "pids": r"pids([-_]limit)?",
}


@dataclass(frozen=True)
class Source:
    """What a profile was read from, kept for its fixes. It holds secrets, and is never shown."""

    text: str = field(default="", repr=False)
    supplied: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Those of `supplied` whose values are not to be shown.
    secret: frozenset[str] = frozenset()

    @property
    def typed(self) -> list[str]:
        """The options that supply those variables again, less any secret."""
        shown = {**self.supplied, **dict.fromkeys(self.secret, WITHHELD)}
        return [f"--set={name}={value}" for name, value in shown.items()]


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What a file says for one container, before any clamp. Sizes are bytes; None is no limit."""

    platform: str
    path: Path
    # The service, container or step, by the name that --select takes.
    selected: str | None = None
    # HOST stands for any shm that the file does not bound.
    shm: int | Literal["host"]
    # Whether that is the runtime's 64 MiB, for want of anything in the file.
    has_default_shm: bool = field(default=False, compare=False)
    memory: int | None = None
    # On top of memory, and only where the file grants it in so many words. -1 is unlimited.
    swap: int = 0
    oom_killer: bool = True
    cpus: float | None = None
    pids: int | None = None
    # (soft, hard), in the kernel's units. -1 is unlimited.
    ulimits: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    # Without "CAP_", and only those that `Limits` takes.
    cap_add: tuple[str, ...] = ()
    cap_drop: tuple[str, ...] = ()
    # DEFAULT_FILTER, UNCONFINED, or the file of a custom filter.
    seccomp: str = DEFAULT_FILTER
    # Those of `kernel.SYSCALLS` that a custom filter denies to a container with these capabilities.
    deny_syscalls: tuple[str, ...] = ()
    # Whether that filter allows the ptrace and CMA calls once SYS_PTRACE is added.
    ptrace_opens_filter: bool = False
    # USER or USER:GROUP, each a name or an id.
    user: str | None = None
    read_only: bool = False
    # Where the job mounts something writable.
    volumes: tuple[str, ...] = ()
    # Where it mounts anything at all, writable or not.
    mounts: tuple[str, ...] = ()
    # One for each of `mounts`.
    origins: Mapping[str, Origin] = field(default_factory=dict)
    # The size of a tmpfs on /tmp, where the file bounds it.
    tmp: int | None = None
    # Whether nothing on that tmpfs can be run or loaded.
    tmp_noexec: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    # Variables that the gate sets in place of something of the platform's: the value, and why.
    stand_ins: Mapping[str, tuple[str, str]] = field(default_factory=dict, compare=False)
    gpus: int | Literal["all"] = 0
    # False where the job only gets those that its node happens to have.
    asks_for_gpus: bool = True
    # Whose GPUs those are, where the file says.
    gpu_vendor: Literal["nvidia", "amd"] | None = None
    # As an image's manifest spells it, such as "amd64" or "arm64", where the file says.
    architecture: str | None = None
    # What takes the place of the image's ENTRYPOINT. None keeps that, and () runs none.
    entrypoint: tuple[str, ...] | None = None
    # What takes the place of its CMD. In both, "?" is a word that is secret or not in the file.
    command: tuple[str, ...] | None = None
    working_folder: str | None = None
    # The processes that train in this container, where the file says.
    ranks: int | None = None
    # The whole job's, where the file says; of a range, the fewest. Nothing is imposed for it.
    nodes: int | None = None
    # Of no account to any other platform.
    scheduling: Scheduling = field(default=ANYWHERE, compare=False)
    # Settings that the file names without giving their values. The platform's defaults stand in.
    unknown: tuple[str, ...] = ()
    assumed: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    source: Source = field(default=Source(), compare=False)

    def remark_on(self, limit: str) -> str:
        """What follows a limit's value, so that none passes for the file's unless it is."""
        if self.unknown_of(limit):
            return " (cannot tell)"
        return " (the default)" if limit == "shm" and self.has_default_shm else ""

    @property
    def needs_gpus(self) -> bool:
        return bool(self.gpus) and self.asks_for_gpus

    def unknown_of(self, limit: str) -> list[str]:
        """Those of `unknown` that would set this field."""
        ending = re.compile(rf"({_SETTINGS[limit]})( in @\w+)?$")
        return list(filter(ending.search, self.unknown))


# For a command that was given no job file.
NO_PROFILE = Profile(platform="docker", path=Path("/dev/null"), shm=HOST)


@dataclass(frozen=True, kw_only=True)
class Change:
    """An edit to a profile. Sizes are whole MiB, in bytes; what is not named stays."""

    shm: int | None = None
    memory: int | None = None
    pids: int | None = None
    cpus: float | None = None
    ulimits: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    cap_add: tuple[str, ...] = ()
    # None takes the variable out of the file.
    env: Mapping[str, str | None] = field(default_factory=dict)
    user: str | None = None
    # Mount something writable on /tmp, from which programs can run.
    writable_tmp: bool = False
    writable_root: bool = False
    # Take the custom filter out, and leave the runtime's default.
    default_filter: bool = False


@dataclass(frozen=True)
class Edit:
    """One piece of a change, in the syntax of the user's file."""

    # What to do with the text, and where: "add to the service `train`".
    where: str
    # Empty where something is only taken out.
    text: str = ""
    # For highlighting: "yaml", "json", "sh", "python" or "toml".
    syntax: str = ""


class Inexpressible(Exception):
    """The platform has no way to say this. Its text is a sentence, without the full stop."""
