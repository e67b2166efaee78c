"""How many ranks a launcher starts on one node, and on how many nodes."""

import math
import re
from collections.abc import Callable
from contextlib import suppress

from harness.core.errors import InputError
from harness.inside.secrecy import shown
from harness.profiles import nodes
from harness.profiles.draft import Draft
from harness.profiles.files import named_file, read_text
from harness.profiles.launch import programs
from harness.profiles.launch.following import Launch
from harness.profiles.launch.programs import Stage
from harness.profiles.tree import load_yaml
from harness.profiles.values import unknown_sources

# argparse takes any start of an option's name.
_PER_NODE, _NODES = r"nproc(-p(er(-n(ode)?)?)?)?", "nnodes?"
_HOSTS, _HOSTFILE = "H|hosts?", "f|(host|machine)file"


class CannotTell(Exception):
    """Why the number of ranks is not in the file."""


class Counter:
    def __init__(self, launch: Launch, draft: Draft) -> None:
        self._launch = launch
        self._draft = draft
        self._env = {**draft.provided, **launch.env}
        self._readers: dict[str, Callable[[Stage], int | None]] = {
            programs.TORCHRUN: self._torchrun,
            programs.ACCELERATE: self._accelerate,
            programs.DEEPSPEED: self._deepspeed,
            programs.COMPOSER: self._composer,
            programs.FABRIC: self._fabric,
            programs.TOOLKIT: self._toolkit,
            programs.MPIRUN: self._mpirun,
            programs.HOROVODRUN: self._mpirun,
        }

    def ranks(self) -> int | None:
        """Of one copy of the command. None where it has no launcher. Raises `CannotTell`."""
        stages = [stage for stage in self._launch.stages if stage.program in self._readers]
        counts = [self._readers[stage.program](stage) for stage in stages]
        return math.prod(filter(None, counts)) if any(counts) else None

    def nodes(self) -> int | None:
        for stage in self._launch.stages:
            if stage.program in (programs.MPIRUN, programs.HOROVODRUN):
                text = stage.last(_HOSTS) or "\0"
                hosts = {host.partition(":")[0] for host in text.split(",")}
                return None if "\0" in text else len(hosts)
            if stage.program in self._readers:
                stated = stage.last(f"{_NODES}|num-machines|num-nodes")
                name = {programs.TORCHRUN: "PET_NNODES", programs.TOOLKIT: "NNODES"}
                return nodes.fewest(stated or self._env.get(name.get(stage.program, ""), ""))
        return None

    def _count(self, text: str, what: str) -> int:
        if re.fullmatch(r"[1-9][0-9]{0,5}", text.strip()):
            return int(text)
        sources = ", ".join(map(shown, unknown_sources(text)))
        raise CannotTell(f"{what} comes from {sources}" if sources else f"{what} is no number")

    def _visible_gpus(self, who: str) -> int:
        visible = self._env.get("CUDA_VISIBLE_DEVICES", "")
        gpus = self._draft.gpus if isinstance(self._draft.gpus, int) else 0
        if re.fullmatch(r"\d+(, ?\d+)*", visible):
            return min(visible.count(",") + 1, gpus or len(visible))
        if not gpus or "\0" in visible:
            raise CannotTell(f"{who} starts one for each GPU, and their number is not in the file")
        return gpus

    def _by_default(self, stage: Stage, option: str, count: Callable[[str], int]) -> int:
        if stage.hidden:
            sources = ", ".join(map(shown, unknown_sources(stage.hidden)))
            raise CannotTell(f"options of {shown(stage.title)} come from {sources}")
        found = count(shown(stage.title))
        self._draft.assume(f"{shown(stage.title)} has no {option}, and so starts {found} on a node")
        return found

    def _torchrun(self, stage: Stage) -> int:
        text = stage.last(_PER_NODE) or self._env.get("PET_NPROC_PER_NODE")
        if text is None:
            return self._by_default(stage, "--nproc-per-node", lambda _: 1)
        if text == "cpu" or (text == "auto" and not self._draft.gpus):
            raise CannotTell("torchrun starts one for each CPU of the node")
        if text in ("gpu", "auto"):
            return self._visible_gpus("torchrun")
        return self._count(text, "--nproc-per-node")

    def _accelerate(self, stage: Stage) -> int:
        total, machines = stage.last("num-processes"), stage.last("num-machines")
        if name := stage.last("config-file"):
            config = self._config(name)
            if config is None and total is None:
                raise CannotTell(f"it is in {shown(name)}, which is not here")
            total = total or (config or {}).get("num_processes")
            machines = machines or (config or {}).get("num_machines")
            if config is None and not machines:
                self._draft.assume(f"{shown(name)}, which is not here, names the job's own nodes")
                machines = str(self._draft.nodes or 1)
        if total is None:
            return self._by_default(stage, "--num_processes", self._visible_gpus)
        whole = self._count(total, "--num_processes")
        return max(whole // self._count(machines or "1", "--num_machines"), 1)

    def _config(self, name: str) -> dict[str, str] | None:
        with suppress(InputError):
            if file := named_file(self._draft.path, name):
                for root in load_yaml(read_text(file)):
                    return {key: root[key].text for key in ("num_processes", "num_machines")}
        return None

    def _deepspeed(self, stage: Stage) -> int:
        if text := stage.last("num-gpus?|num-accelerators"):
            return self._count(text, "--num_gpus")
        if included := stage.last("i|include"):
            slots = included.partition("@")[0].partition(":")[2]
            if "\0" in included:
                return self._count(included, "--include")
            if slots:
                return slots.count(",") + 1
        if stage.every("e|exclude"):
            raise CannotTell("deepspeed starts one for each GPU that --exclude leaves")
        return self._by_default(stage, "--num_gpus", self._visible_gpus)

    def _composer(self, stage: Stage) -> int:
        if text := stage.last("n|nproc") or self._env.get("LOCAL_WORLD_SIZE"):
            return self._count(text, "--nproc")
        return self._by_default(stage, "--nproc", self._visible_gpus)

    def _fabric(self, stage: Stage) -> int | None:
        if stage.title.startswith("trainer."):
            if self._draft.copies > 1:  # then Lightning takes the tasks for its ranks
                return None
            self._draft.assume(f"the script starts a rank for each of its {stage.title}")
        if (text := stage.last("devices")) is None:
            return self._by_default(stage, "--devices", lambda _: 1)
        listed = re.fullmatch(r"\d+(,\d+)+", text)
        return text.count(",") + 1 if listed else self._count(text, "--devices")

    def _toolkit(self, stage: Stage) -> int | None:
        if text := self._env.get("NPROC_PER_NODE"):
            return self._count(text, "NPROC_PER_NODE")
        if stage.title.startswith("llamafactory"):
            return self._by_default(stage, "NPROC_PER_NODE", self._visible_gpus)
        return None

    def _mpirun(self, stage: Stage) -> int:
        mapping = re.match(r"ppr:([^:]+):(\w+)", stage.last("map-by") or "")
        each = stage.last("N|npernode|ppn|perhost") or "1" * len(stage.every("pernode")[:1])
        if each or (mapping and mapping[2] == "node"):
            return self._count(each or (mapping[1] if mapping else ""), "the count for a node")
        slots, title = self._draft.slots, shown(stage.title)
        if (text := stage.last("n|np|c|num-proc")) is None:
            if slots and not stage.hidden and not mapping:
                return slots
            raise CannotTell(f"{title} starts one for each slot or core")
        if "\0" in text and slots:
            self._draft.assume(f"{title} fills the slots of each node")
            return slots
        total, machines = self._count(text, f"the -np of {title}"), self._draft.nodes
        if not machines and stage.every(f"{_HOSTS}|{_HOSTFILE}"):
            raise CannotTell(f"the hosts of {title} are not in the file")
        spread = math.ceil(total / (machines or 1))
        # Open MPI fills one node's slots before it goes on to the next.
        is_by_slot = not (stage.last("map-by") or "").startswith("node") and not stage.every(_HOSTS)
        return max(spread, min(total, slots or 0)) if is_by_slot else spread
