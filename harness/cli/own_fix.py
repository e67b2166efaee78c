"""The options of `run` that make a fix of the user's own. They are named as in `docker run`."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer

from harness.cli.helping import OWN_FIX
from harness.core.errors import InputError
from harness.core.sizes import GIB, parse_size
from harness.core.words import pasteable, shown_setting
from harness.results.document import ScenarioEntry
from harness.scenario.cases import Case
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import Conditions

CASE = Case("fix", "command-line")


def _option(*names: str, metavar: str, what: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=what, rich_help_panel=OWN_FIX)


ShmSize = Annotated[str | None, _option("--shm-size", metavar="SIZE", what="The size of /dev/shm.")]
Memory = Annotated[str | None, _option("--memory", "-m", metavar="SIZE", what="A limit on memory.")]
MemorySwap = Annotated[
    str | None,
    _option("--memory-swap", metavar="SIZE", what="A limit on memory and swap together."),
]
PidsLimit = Annotated[
    int | None, _option("--pids-limit", metavar="N", what="A limit on processes and threads.")
]
Cpus = Annotated[float | None, _option("--cpus", metavar="N", what="A CPU quota.")]
Ulimits = Annotated[
    list[str] | None, _option("--ulimit", metavar="NAME=SOFT[:HARD]", what="A ulimit. Repeatable.")
]
CapAdd = Annotated[
    list[str] | None, _option("--cap-add", metavar="CAP", what="A capability. Repeatable.")
]
User = Annotated[str | None, _option("--user", "-u", metavar="UID[:GID]", what="The user.")]
Tmpfs = Annotated[
    str | None, _option("--tmpfs", metavar="/tmp[:size=SIZE]", what="A writable /tmp.")
]
SecurityOpt = Annotated[
    str | None,
    _option("--security-opt", metavar="seccomp=unconfined", what="No filter of system calls."),
]
Env = Annotated[
    list[str] | None, _option("--env", "-e", metavar="NAME=VALUE", what="A variable. Repeatable.")
]


@dataclass(frozen=True, kw_only=True)
class OwnFix:
    """Each field is the option of that name, as it was given."""

    shm_size: str | None
    memory: str | None
    memory_swap: str | None
    pids_limit: int | None
    cpus: float | None
    ulimit: Sequence[str] | None
    cap_add: Sequence[str] | None
    user: str | None
    tmpfs: str | None
    security_opt: str | None
    env: Sequence[str] | None

    def __str__(self) -> str:
        return pasteable([*self._words()])

    def __bool__(self) -> bool:
        return any(self._words())

    def check(self, *, named: bool, recorded: bool) -> None:
        if not named:
            cause = f"`{self}` is a fix, and the command names no scenario to try it on"
            raise InputError(cause, "Give an ID; `ddp-harness list` shows them.")
        if recorded:
            raise InputError("--record is for a scenario as it is declared", "Leave it out.")

    def added_to(self, entry: LoadedScenario) -> LoadedScenario:
        fixes = {**entry.scenario.fixes, CASE.name: self._conditions()}
        return replace(entry, scenario=replace(entry.scenario, fixes=fixes))

    def _words(self) -> Iterator[str]:
        for name, given in vars(self).items():
            for value in given if isinstance(given, list | tuple) else [given]:
                shown = shown_setting(value) if name == "env" and value else str(value)
                yield from () if value is None else (f"--{name.replace('_', '-')}", shown)

    def _conditions(self) -> Conditions:
        if self.security_opt not in (None, "seccomp=unconfined", "seccomp:unconfined"):
            cause = f"--security-opt {self.security_opt} cannot be tried"
            raise InputError(cause, "The only one that can is seccomp=unconfined.")
        memory = _size(self.memory, "--memory")
        return Conditions(
            shm=_size(self.shm_size, "--shm-size"),
            memory=memory,
            swap=_swap(memory, _size(self.memory_swap, "--memory-swap")),
            pids=self.pids_limit,
            cpus=self.cpus,
            ulimits=dict(map(_ulimit, self.ulimit or ())),
            cap_add=self.cap_add or None,
            user=self.user,
            tmp=None if self.tmpfs is None else _tmp(self.tmpfs),
            seccomp=False if self.security_opt else None,
            env=dict(map(_variable, self.env or ())),
        )


def why_untried(result: ScenarioEntry) -> str | None:
    """A scenario's own fix would only be listed. This one is what the user came to have judged."""
    if any(one.case == str(CASE) for one in result.not_run):
        return "this host cannot run it"
    if any(run.case == str(CASE) for run in result.runs):
        return None
    return f"the scenario is {result.verdict.value}"


def _size(text: str | None, option: str) -> int | None:
    return None if text is None else parse_size(text, option)


def _swap(memory: int | None, both: int | None) -> int | None:
    if both is None:
        return None
    if memory is None or both < memory:
        raise InputError("--memory-swap includes the memory", "Give a --memory that is no larger.")
    return both - memory


def _ulimit(text: str) -> tuple[str, tuple[int, int]]:
    match = re.fullmatch(r"(\w+)=(-?[0-9]{1,18})(?::(-?[0-9]{1,18}))?", text)
    if not match:
        way_out = "Write NAME=SOFT or NAME=SOFT:HARD, with -1 for unlimited."
        raise InputError(f"--ulimit {text!r} is not valid", way_out)
    return match[1], (int(match[2]), int(match[3] or match[2]))


def _tmp(text: str) -> int:
    if not (match := re.fullmatch(r"/tmp(?::size=(.*))?", text)):
        raise InputError(f"--tmpfs {text!r} cannot be tried", "Write /tmp or /tmp:size=SIZE.")
    return GIB if match[1] is None else parse_size(match[1], "--tmpfs")


def _variable(text: str) -> tuple[str, str]:
    """A bare name takes its value from this shell, as in `docker run`."""
    name, equals, value = text.partition("=")
    if not name or not (equals or name in os.environ):
        raise InputError(f"--env {text!r} does not give a name a value", "Write NAME=VALUE.")
    return name, value if equals else os.environ[name]
