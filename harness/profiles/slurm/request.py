"""What the options of sbatch or srun ask for on one node."""

import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness.core.errors import InputError
from harness.core.scheduling import Scheduling
from harness.core.sizes import MIB
from harness.profiles import nodes, values
from harness.profiles.draft import Draft
from harness.profiles.launch.programs import Option

T = TypeVar("T")

MEMORY = ("--mem", "--mem-per-cpu", "--mem-per-gpu")
CPUS = ("--cpus-per-task", "--cpus-per-gpu")
GPUS = ("--gpus", "--gpus-per-node", "--gpus-per-task", "--gres")
TASKS = ("--ntasks", "--ntasks-per-node", "--ntasks-per-gpu")
_SYNONYMS = {
    "-c": "--cpus-per-task",
    "-n": "--ntasks",
    "-N": "--nodes",
    "-G": "--gpus",
    "-p": "--partition",
    "-A": "--account",
    "-q": "--qos",
    "-C": "--constraint",
    "-x": "--exclude",
    "-D": "--chdir",
    "-a": "--array",
    "--tasks-per-node": "--ntasks-per-node",
    "--tasks": "--ntasks",
}
# Where a job may run, and who pays. The rest is its size, or what it does with its files and mail.
_PLACEMENT = (
    *("--partition", "--account", "--qos", "--constraint", "--prefer", "--reservation"),
    *("--exclude", "--wckey", "--comment", "--network", "--mcs-label"),
)
_ALWAYS_SET = (
    *("JOB_ID", "JOBID", "JOB_NAME", "JOB_NODELIST", "NODELIST", "NODEID", "PROCID", "LOCALID"),
    *("SUBMIT_DIR", "JOB_PARTITION", "JOB_NUM_NODES", "NNODES", "CPUS_ON_NODE", "TASKS_PER_NODE"),
    "JOB_CPUS_PER_NODE",
)
# Each is set, as it is written, only where its option is given.
_AS_WRITTEN = (*CPUS, "--gpus", "--gpus-per-node", "--gpus-per-task", *TASKS[1:])


@dataclass(frozen=True)
class Directive:
    """An option, after #SBATCH or in a command."""

    name: str
    flag: str
    value: str
    line: int

    @classmethod
    def of(cls, option: Option, line: int) -> "Directive":
        name = _SYNONYMS.get(option.flag, option.flag)
        # getopt takes any start of a name that fits no other option.
        fitting = [known for known in (*MEMORY, *CPUS, *GPUS, *TASKS) if known.startswith(name)]
        is_short_for = len(fitting) == 1 and len(name) > len("--ntasks-")
        return cls(fitting[0] if is_short_for else name, option.flag, option.value, line)


class Request:
    def __init__(self, directives: Sequence[Directive]) -> None:
        self.directives = directives

    def every(self, *names: str) -> list[Directive]:
        return [directive for directive in self.directives if directive.name in names]

    def under(self, step: "Request") -> "Request":
        """With what a step says for itself in place of what the job says of the same thing."""
        groups = (MEMORY, CPUS, GPUS, TASKS)
        replaced = {name for group in groups if step.every(*group) for name in group}
        kept = (directive for directive in self.directives if directive.name not in replaced)
        return Request([*kept, *step.directives])

    @property
    def has_whole_nodes(self) -> bool:
        """With `=user`, `=mcs` or `=topo`, other jobs may still share them."""
        return [directive.value for directive in self.every("--exclusive")][-1:] == [""]

    def take(self, draft: Draft, name: str, parser: Callable[[str], T]) -> T | None:
        found = self.every(name)
        return draft.parse(name, found[-1].value, parser) if found else None

    def stated_nodes(self) -> int | None:
        """It assumes nothing and refuses nothing, since no limit depends on it."""
        last = {directive.name: directive.value for directive in self.directives}
        if "--nodes" in last:
            return nodes.fewest(last["--nodes"])
        with suppress(InputError):
            total, each = nodes.fewest(last.get("--ntasks", "")), self._most_tasks(_scrap())
            return math.ceil(total / each) if total and each else None
        return None

    def _nodes(self, draft: Draft) -> int:
        if count := self.take(draft, "--nodes", _fewest_nodes) or self.stated_nodes():
            return count
        draft.assume("the job runs on one node")
        return 1

    def _gpus_of_a_node(self, draft: Draft) -> int | None:
        return self.take(draft, "--gpus-per-node", _cards) or self.take(draft, "--gres", _generic)

    def _most_tasks(self, draft: Draft) -> int | None:
        """That fit on a node."""
        if stated := self.take(draft, "--ntasks-per-node", values.count):
            return stated
        gpus = self._gpus_of_a_node(draft) or 0
        each = self.take(draft, "--gpus-per-task", _cards)
        shared = self.take(draft, "--ntasks-per-gpu", values.count) or 0
        return (gpus // each if each else gpus * shared) or None

    def tasks(self, draft: Draft) -> int:
        if total := self.take(draft, "--ntasks", values.count):
            return math.ceil(total / self._nodes(draft))
        if stated := self.take(draft, "--ntasks-per-node", values.count):
            return stated
        if shared := self.take(draft, "--ntasks-per-gpu", values.count):
            return shared * self._gpus_asked(draft) or 1
        each = self.take(draft, "--gpus-per-task", _cards)
        return max(self._gpus_asked(draft) // each, 1) if each and self.every("--gpus") else 1

    def _gpus_asked(self, draft: Draft) -> int:
        if total := self.take(draft, "--gpus", _cards):
            return math.ceil(total / self._nodes(draft))
        return self._gpus_of_a_node(draft) or 0

    def gpus(self, draft: Draft) -> int:
        each = self.take(draft, "--gpus-per-task", _cards) or 0
        return self._gpus_asked(draft) or each * self.tasks(draft)

    def cpus(self, draft: Draft) -> int | None:
        """None where an option that it depends on is not in the file."""
        if not all(self.take(draft, name, values.count) for name in CPUS if self.every(name)):
            return None
        if each := self.take(draft, "--cpus-per-gpu", values.count):
            return each * self.gpus(draft) or None
        each = self.take(draft, "--cpus-per-task", values.count) or 1
        return each * self.tasks(draft) if self.knows_tasks else None

    @property
    def knows_tasks(self) -> bool:
        by_total = self.every("--ntasks") and self.every("--ntasks", "--nodes")
        deciding = by_total or self.every(*TASKS)
        return all(nodes.fewest(directive.value) for directive in deciding)

    def memory(self, draft: Draft) -> int | None:
        names = sorted({directive.name for directive in self.every(*MEMORY)})
        if names[1:]:
            raise InputError(f"it has {' and '.join(names)}", "sbatch refuses that: keep one.")
        if not names:
            draft.assume("no memory limit: the default is the site's")
            return None
        counts = {"--mem-per-cpu": self.cpus, "--mem-per-gpu": self.gpus}
        if names == ["--mem-per-cpu"] and self.has_whole_nodes:
            draft.cannot_tell("the memory limit", "--mem-per-cpu counts all of the node's CPUs")
        elif not (count := counts[names[0]](draft) if names[0] in counts else 1):
            what = names[0].rpartition("-")[2].upper()
            draft.cannot_tell("the memory limit", f"{names[0]} is given, and no number of {what}s")
        elif (size := self.take(draft, names[0], _size)) == 0:
            draft.assume("no memory limit: 0 is the whole node")
        elif size:
            draft.assume("the site enforces the memory limit, with no swap")
            return size * count
        return None

    def variables(self) -> dict[str, str]:
        """Those that Slurm gives the script."""
        names = [*_ALWAYS_SET, *["ARRAY_TASK_ID"] * bool(self.every("--array"))]
        found = {name: values.unknown(f"$SLURM_{name}") for name in names}
        if self.has_whole_nodes or self.every(*GPUS):
            found["GPUS_ON_NODE"] = values.unknown("$SLURM_GPUS_ON_NODE")
        for directive in self.every(*_AS_WRITTEN):
            found[directive.name[2:].upper().replace("-", "_")] = directive.value
        with suppress(InputError):  # which reading the job raises in its turn
            found |= {name: str(count) for name, count in self._counts().items() if count}
        return {f"SLURM_{name}": value for name, value in found.items() if self.directives}

    def _counts(self) -> dict[str, int | None]:
        draft, machines = _scrap(), self.stated_nodes()
        if not self.every("--nodes", "--ntasks", "--gpus"):
            machines = 1
        total = self.take(draft, "--ntasks", values.count)
        if machines and self.knows_tasks and self.every(*TASKS):
            total = total or machines * self.tasks(draft)
        return {
            **dict.fromkeys(("NNODES", "JOB_NUM_NODES"), machines),
            **dict.fromkeys(("NTASKS", "NPROCS"), total),
            "GPUS_ON_NODE": self.gpus(draft),
            "CPUS_ON_NODE": None if self.has_whole_nodes else self.cpus(draft),
            "MEM_PER_NODE": (self.take(draft, "--mem", _size) or 0) // MIB,
        }

    def scheduling(self) -> Scheduling:
        last = {one.name: one.value for one in self.every(*_PLACEMENT) if "\0" not in one.value}
        srun = tuple(f"{name}={value}" for name, value in last.items() if value)
        kinds = filter(None, map(_gpu_kind, self.every(*GPUS)))
        return Scheduling(srun=srun, gpu_resource=next((f"gpu:{kind}" for kind in kinds), None))


def _scrap() -> Draft:
    """For notes that nobody is to read."""
    return Draft("slurm", Path(os.devnull))


def _size(text: str) -> int:
    rule = "a whole number with K, M, G or T, such as 16G"
    match = values.matching(r"([0-9]{1,15})(?:([kmgt])b?)?", text, rule, re.IGNORECASE)
    return values.binary_size(match[1], match[2] or "m")


def _fewest_nodes(text: str) -> int:
    return int(values.matching(r"([0-9]{1,9})(?:[-,:][0-9]+)*", text, "a number of nodes")[1])


def _cards(text: str) -> int:
    """`[TYPE:]N`, or several."""
    return sum(values.count(part.rpartition(":")[2]) for part in text.split(","))


def _generic(text: str) -> int:
    found = (
        re.fullmatch(r"(?:gres[:/])?gpu(:[^:]+?)??(?::(\d{1,9}))?", p) for p in text.split(",")
    )
    return sum(int(match[2] or 1) for match in found if match)


def _gpu_kind(request: Directive) -> str | None:
    """The TYPE of `gpu:TYPE:N`, or of `TYPE:N`."""
    before = r"(?:^|,)(?:gres[:/])?gpu:" if request.name == "--gres" else "^"
    found = re.search(before + r"(?!\d+(?:$|,))([\w.-]+)", request.value)
    return found[1] if found else None
