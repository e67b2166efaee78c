"""A profile while it is read. What is never granted is refused here, for every platform."""

import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

from harness.core.errors import InputError
from harness.core.limits import ADDABLE_CAPABILITIES, DEFAULT_CAPABILITIES, UNLIMITED, Limits
from harness.core.scheduling import ANYWHERE, Scheduling
from harness.core.sizes import MIB, format_size
from harness.core.words import UNKNOWN_WORD, published
from harness.inside import secrecy
from harness.inside.kernel import ULIMITS
from harness.inside.secrecy import shown
from harness.profiles.files import named_file, read_text
from harness.profiles.profile import DEFAULT_FILTER, ELSEWHERE, HOST, UNCONFINED, Origin, Profile
from harness.profiles.seccomp import denied_calls
from harness.profiles.tree import Node, load_json
from harness.profiles.values import unknown_sources
from harness.profiles.variables import HAS_ITS_DEFAULT

T = TypeVar("T")

SHM = "/dev/shm"
DEFAULT_SHM = 64 * MIB
_SMALLEST_MEMORY = 6 * MIB  # Docker's own floor
_PLACEHOLDER = re.compile(r"\$[{(\w]|\{\{|<.*>|^Ref::|%\(|\{\w*\}|@\w+@|^__\w+__$")
_TEMPLATE = re.compile(r"\{\{.*\}\}|\$\{\.\.\.\}")
_OPEN = re.compile(r"\$\w+|\$\{\w+\}")


def is_shm(target: str) -> bool:
    return posixpath.normpath(target) == SHM


@dataclass
class Draft:
    platform: str
    path: Path
    selected: str | None = None
    shm: int | Literal["host"] | None = None
    tmp: int | None = None
    tmp_noexec: bool = False
    memory: int | None = None
    swap: int = 0
    oom_killer: bool = True
    cpus: float | None = None
    pids: int | None = None
    seccomp: str = DEFAULT_FILTER
    user: str | None = None
    read_only: bool = False
    gpus: int | Literal["all"] = 0
    asks_for_gpus: bool = True
    gpu_vendor: Literal["nvidia", "amd"] | None = None
    architecture: str | None = None
    entrypoint: list[str] | None = None
    command: list[str] | None = None
    working_folder: str = ""
    ranks: int | None = None
    has_untold_ranks: bool = False
    nodes: int | None = None
    # For the reader of the command: how many times the platform starts it on a node, the ranks
    # that the platform has room for there, and the variables that it sets.
    copies: int = 1
    slots: int | None = None
    provided: dict[str, str] = field(default_factory=dict)
    # The text of the scripts that it may run, by path.
    files: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[str, tuple[str, str]] = field(default_factory=dict)
    scheduling: Scheduling = ANYWHERE
    privileged: bool = False
    cap_add: list[str] = field(default_factory=list)
    cap_drop: list[str] = field(default_factory=list)
    # None where the value is not in the file.
    env: dict[str, str | None] = field(default_factory=dict)
    ulimits: dict[str, tuple[int, int]] = field(default_factory=dict)
    _volumes: list[str] = field(default_factory=list)
    _origins: dict[str, Origin] = field(default_factory=dict)
    _unknown: list[str] = field(default_factory=list)
    _assumed: list[str] = field(default_factory=list)
    _dropped: list[str] = field(default_factory=list)

    def assume(self, note: str) -> None:
        self._assumed.append(note)

    def drop(self, note: str) -> None:
        self._dropped.append(note)

    def cannot_tell(self, what: str, why: str) -> None:
        self._unknown.append(what)
        self.drop(f"cannot tell {what}: {why}")

    def cannot_tell_ranks(self, why: str) -> None:
        """It is no limit, so the gate still gives a verdict, for the ranks that it names."""
        self.has_untold_ranks = True
        self.drop(f"cannot tell the number of ranks: {why}")

    def parse(self, label: str, text: str, parser: Callable[[str], T]) -> T | None:
        """None, with a note, where only the running job knows the value."""
        if "\0" in text or _PLACEHOLDER.search(text):
            sources = ", ".join(map(shown, unknown_sources(text))) or "a template"
            self.cannot_tell(label, f"it comes from {sources}, so it is not imposed")
            return None
        try:
            return parser(text)
        except ValueError as rule:
            raise InputError(f"{label} is {shown(text)!r}", f"It must be {rule}.") from None

    def take(self, node: Node, parser: Callable[[str], T]) -> T | None:
        return self.parse(node.path, node.text, parser) if node else None

    def ulimit(self, name: str, soft: int | None, hard: int | None) -> None:
        if name not in ULIMITS:
            self.drop(f"the ulimit {shown(name)} is not one that can be imposed")
        elif soft is not None and hard is not None:
            if hard != UNLIMITED and not 0 <= soft <= hard:
                raise InputError(
                    f"the soft ulimit {name} is above the hard one", "Raise the hard one."
                )
            self.ulimits[name] = (soft, hard)

    def mount(
        self, target: str, origin: Origin = ELSEWHERE, *, writable: bool = True, host: bool = False
    ) -> None:
        if host:
            self.drop(f"the mount on {shown(target)} is not made")
        if target.startswith("/") and published([target]) == (target,):
            self._origins[posixpath.normpath(target)] = origin
        if writable and target.startswith("/") and shown(target) == target and not is_shm(target):
            self._volumes.append(posixpath.normpath(target))

    def refuse(self, what: str) -> None:
        self.drop(f"{what} is never granted")

    def added_groups(self, setting: str) -> None:
        self.drop(f"the groups that {setting} adds are left out")

    def host_shm(self, cause: str) -> None:
        self.shm = HOST
        self.assume(f"the file does not bound /dev/shm: {cause}")

    def memory_and_swap(self, total: int | None) -> None:
        """Docker's sum of the two."""
        if not self.memory:
            return
        if not total:
            self.assume("no swap: Docker would allow as much again as memory, on a host with swap")
        elif total == UNLIMITED or total >= self.memory:
            self.swap = total if total == UNLIMITED else total - self.memory
        else:
            raise InputError(
                "the limit on memory plus swap is below the limit on memory",
                "Docker refuses that: raise the first.",
            )

    def finish(self) -> Profile:
        self._check_sizes()
        if self.privileged:
            self.refuse("privileged mode")
            self.assume("no system-call filter, as in privileged mode")
            self.seccomp = UNCONFINED
        if not self.oom_killer:
            self.assume("the OOM killer is off only on cgroup v1: on v2 Docker discards that")
        limits = self._capabilities()
        denied, opens = self._filter(limits)
        profile = Profile(
            platform=self.platform,
            path=self.path,
            selected=self.selected,
            shm=self._shm(),
            has_default_shm=not self.shm,
            memory=self.memory or None,
            swap=self.swap,
            oom_killer=self.oom_killer,
            cpus=float(self.cpus) if self.cpus else None,
            pids=self.pids if self.pids and self.pids > 0 else None,
            ulimits=self.ulimits,
            cap_add=limits.cap_add or (),
            cap_drop=limits.cap_drop or (),
            seccomp=shown(self.seccomp),
            deny_syscalls=denied,
            ptrace_opens_filter=opens,
            user=shown(self.user) if self.user else None,
            read_only=self.read_only,
            volumes=_unique(self._volumes),
            mounts=tuple(self._origins),
            origins=self._published_origins(),
            tmp=self.tmp or None,
            tmp_noexec=self.tmp_noexec,
            env=self._environment(),
            stand_ins={k: v for k, v in self.stand_ins.items() if k not in self.env},
            gpus=self.gpus,
            asks_for_gpus=self.asks_for_gpus,
            gpu_vendor=self.gpu_vendor,
            architecture=self.architecture,
            ranks=self.ranks or None,
            nodes=self.nodes,
            scheduling=replace(self.scheduling, architecture=self.architecture),
        )
        return replace(
            self._with_start(profile),
            unknown=_unique(self._unknown),
            assumed=_with_defaults_together(_unique(self._assumed)),
            dropped=_unique(self._dropped),
        )

    def _published_origins(self) -> dict[str, Origin]:
        secrets = self._secrets()[1]
        return {
            target: origin if published([origin.path], secrets) == (origin.path,) else ELSEWHERE
            for target, origin in self._origins.items()
        }

    def _with_start(self, profile: Profile) -> Profile:
        secrets = self._secrets()[1]
        # Together, since the entrypoint may end in the flag whose value starts the command.
        words = published([*(self.entrypoint or ()), *(self.command or ())], secrets)
        split = len(self.entrypoint or ())
        (folder,) = published([self.working_folder], secrets)
        if folder == UNKNOWN_WORD:
            self.drop("the working folder is left out: it is secret, or not in the file")
        return replace(
            profile,
            entrypoint=None if self.entrypoint is None else words[:split],
            # On every platform a new entrypoint also discards the image's CMD.
            command=None if self.command is None and not split else words[split:],
            working_folder=None if folder in ("", UNKNOWN_WORD) else folder,
        )

    def _check_sizes(self) -> None:
        if self.memory and self.memory < _SMALLEST_MEMORY:
            raise InputError(
                f"the memory limit is only {format_size(self.memory)}",
                "No container starts with that: check its unit.",
            )
        if self.cpus and not 0.001 <= self.cpus <= 100_000:
            raise InputError(f"the CPU limit is {self.cpus:g}", "Check its unit.")

    def _shm(self) -> int | Literal["host"]:
        if not self.shm:
            self.assume("/dev/shm is 64 MiB, the runtime's default")
        elif isinstance(self.shm, int) and self.shm < MIB:
            self.assume(f"/dev/shm is only {format_size(self.shm)}, as written: check its unit")
        return self.shm or DEFAULT_SHM

    def _capabilities(self) -> Limits:
        added, taken = self._capability_names(self.cap_add), self._capability_names(self.cap_drop)
        for name in sorted(added - ADDABLE_CAPABILITIES):
            self.refuse("every capability" if name == "ALL" else f"the capability {name}")
        if "ALL" in added:
            added = (added | ADDABLE_CAPABILITIES - DEFAULT_CAPABILITIES) - taken
        return Limits(
            cap_add=tuple(sorted(added & ADDABLE_CAPABILITIES)),
            cap_drop=tuple(sorted(c for c in DEFAULT_CAPABILITIES if {c, "ALL"} & taken)),
        )

    def _capability_names(self, written: list[str]) -> set[str]:
        names = (self.parse("a capability", name, shown) for name in written)
        return {name.upper().removeprefix("CAP_") for name in names if name}

    def _filter(self, limits: Limits) -> tuple[tuple[str, ...], bool]:
        if self.seccomp in (DEFAULT_FILTER, UNCONFINED):
            return (), False
        what = f"what the seccomp filter {shown(self.seccomp)} denies"
        if not (file := named_file(self.path, self.seccomp)):
            self.cannot_tell(what, "its file is not here, so the default filter stands in")
            return (), False
        try:
            rules = load_json(read_text(file))
            denied = denied_calls(rules, limits.capabilities)
            with_ptrace = denied_calls(rules, [*limits.capabilities, "SYS_PTRACE"])
        except InputError as error:
            raise InputError(f"the seccomp filter {file}: {error.cause}", error.way_out) from None
        self.drop(
            f"the seccomp filter {shown(self.seccomp)} is imposed only for the calls that a run "
            f"can try, of which it denies {', '.join(denied) or 'none'}"
        )
        return denied, not {"ptrace", "process_vm_readv", "process_vm_writev"} & set(with_ptrace)

    def _secrets(self) -> tuple[set[str], list[str]]:
        """The secret variables, and those of their values that are long enough to look for."""
        secrets = {n: v for n, v in self.env.items() if v and secrecy.is_secret(n, v)}
        parts = (part for v in secrets.values() for part in (v, *secrecy.secrets_in(v)))
        return set(secrets), [part for part in parts if len(part) >= 8 and "\0" not in part][:100]

    def _environment(self) -> dict[str, str]:
        secrets, long_secrets = self._secrets()
        kept = {}
        for name, value in self.env.items():
            if "\0" in name:
                sources = ", ".join(map(shown, unknown_sources(name)))
                self.drop(f"the variables that come from {sources} are left out")
            elif not re.fullmatch(r"[A-Za-z_][\w.-]*", name) or secrecy.is_secret_value(name):
                self.drop("a variable with an unusable name is left out")
            elif value is None:
                self.drop(f"the variable {name} is left out: its value is not in the file")
            elif name in secrets or any(secret in value for secret in long_secrets):
                self.drop(f"the variable {name} is left out: it looks like a secret")
            elif "\0" in value:
                sources = ", ".join(map(shown, unknown_sources(value)))
                self.drop(f"the variable {name} is left out: it comes from {sources}")
            elif _TEMPLATE.search(value):
                self.drop(f"the variable {name} is left out: it comes from a template")
            else:
                if _OPEN.fullmatch(value):
                    self.assume(f"{name} is {shown(value)}, as written; --set fills that in")
                kept[name] = value.encode(errors="replace").decode()
        return kept


def _with_defaults_together(notes: tuple[str, ...]) -> tuple[str, ...]:
    """A script may have dozens."""
    names = [note.removesuffix(HAS_ITS_DEFAULT) for note in notes if note.endswith(HAS_ITS_DEFAULT)]
    if len(names) < 4:
        return notes
    others = (note for note in notes if not note.endswith(HAS_ITS_DEFAULT))
    return (*others, f"these are not set, so their defaults hold: {', '.join(names)}")


def _unique(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes))
