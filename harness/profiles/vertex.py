"""A worker pool of a Vertex AI custom job: in a spec, a gcloud command, or a call of the SDK."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.inside.secrecy import shown
from harness.profiles import nodes, python_source, start, values
from harness.profiles.draft import Draft
from harness.profiles.files import named_file, read_text
from harness.profiles.job import Job
from harness.profiles.managed import Managed, at, holders
from harness.profiles.profile import Change, Edit, Inexpressible, Profile
from harness.profiles.shell import Command
from harness.profiles.tree import Document, Node, from_plain, load_yaml

_POOLS = ("workerPoolSpecs", "worker_pool_specs")
# The third pool and the fourth serve parameters or evaluate.
_ROLES = ("primary", "workers")
_GCLOUD = re.compile(r"gcloud (\w+ )?ai (custom-jobs|hp-tuning-jobs) create")
_RECORDS = ("WorkerPoolSpec", "MachineSpec", "ContainerSpec", "CustomJobSpec", "EnvVar")
_MAKERS = r"\w*(Job|JobOp|_job)|run|submit|from_local_script"


def jobs(root: Node) -> list[Job]:
    return [job for holder in holders(root, *_POOLS) for job in _pools(at(holder, _POOLS[0]), "")]


def _pools(listed: Node, name: str, typed: dict[str, list[str]] | None = None) -> Iterator[Job]:
    # gcloud takes a single pool with no list around it.
    pools = listed.value if isinstance(listed.value, list) else [listed]
    training = [(role, pool) for role, pool in zip(_ROLES, pools, strict=False) if pool.value]
    counts = [nodes.fewest(start.text_at(at(pool, "replicaCount")) or "1") for _, pool in training]
    for role, pool in training:
        job = Pool(pool, typed or {})
        job.name, job.whole = f"{name}/{role}".lstrip("/"), listed
        job.nodes = None if None in counts else sum(filter(None, counts))
        yield job


def jobs_of_code(module: ast.Module) -> list[Job]:
    found: list[Job] = []
    command = None
    for name, call in python_source.calls(module, _MAKERS, _RECORDS):
        place = f"line-{call.document.line}"
        if name.endswith("TrainingJob"):
            command = start.words_of(call["command"])
        elif call.has("machine_type", "accelerator_type", "replica_count"):
            job = Pool(call, {"command": command} if command else {}, is_flat=True)
            job.name, job.nodes = place, nodes.fewest(start.text_at(call, "replica_count") or "1")
            found.append(job)
        for holder in holders(call, *_POOLS):
            found += _pools(at(holder, _POOLS[0]), place)
    return found


def jobs_of_commands(commands: Sequence[Command], path: Path) -> list[Job]:
    found: list[Job] = []
    for command in commands:
        if _GCLOUD.match(" ".join(command.words[:5])):
            options = [*_options(command.words)]
            typed = {name: text.split(",") for name, text in options if name in ("command", "args")}
            specs = [_spec(text) for name, text in options if name == "worker-pool-spec"]
            # Any such option takes the place of all the pools of --config.
            listed = from_plain(specs, Node(Document("sh"))) if specs else None
            listed = listed or _config(dict(options).get("config", ""), command, path)
            found += _pools(listed, f"line-{command.line}", typed)
    return found


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    for word, following in pairwise([*words, ""]):
        name, equals, value = word.partition("=")
        if name.startswith("--"):
            yield name[2:], value if equals else following


def _spec(text: str) -> dict[str, Any]:
    if "=" not in text:
        return {python_source.RUNNING: text} if text else {}
    keys = dict(part.strip().partition("=")[::2] for part in text.split(","))
    kind = keys.get("accelerator-type")
    return {
        "replicaCount": keys.get("replica-count"),
        "machineSpec": {
            "machineType": keys.get("machine-type"),
            "acceleratorType": kind,
            "acceleratorCount": kind and keys.get("accelerator-count", "1"),
        },
        "pythonPackageSpec": {"pythonModule": keys.get("python-module") or keys.get("script")},
    }


def _config(name: str, command: Command, path: Path) -> Node:
    text = command.input if name == "-" else command.files.get(name.removeprefix("./"))
    if text is None and (file := named_file(path, name)):
        text = read_text(file)
    for root in load_yaml(values.as_placeholders(text or "")):
        root.document.name = f"the --config of line {command.line}"
        for holder in holders(root, *_POOLS):
            return at(holder, _POOLS[0])
    cause = f"the pools of line {command.line} are in {shown(name) or 'no --config'}"
    raise InputError(f"{cause}, which is not here", "Name that file in place of this script.")


class Pool(Managed):
    platform = "vertex"

    def __init__(self, pool: Node, typed: dict[str, list[str]], is_flat: bool = False) -> None:
        """`typed` are a command and arguments from outside the pool, which replace its own."""
        self._typed = typed
        self._machine = pool if is_flat else at(pool, "machineSpec")
        self._package = at(pool, "pythonPackageSpec")
        self._container = pool if is_flat else at(pool, "containerSpec") or self._package
        self.variables = at(self._container, "environment_variables" if is_flat else "env")
        self.lists_variables = not is_flat

    def read(self, draft: Draft) -> None:
        self.read_machine(draft)
        if not start.text_at(at(self._machine, "acceleratorType")).startswith("TPU"):
            count = start.text_at(at(self._machine, "acceleratorCount")) or "0"
            draft.gpus = draft.parse("the GPUs", count, values.count) or 0
            draft.gpu_vendor = "nvidia" if draft.gpus else None
        self.read_variables(draft)
        draft.entrypoint, draft.command = (
            self._typed.get(key) or start.words_of(at(self._container, key)) or None
            for key in ("command", "args")
        )
        if at(self._package, "pythonModule"):  # which Vertex AI fetches and installs first
            draft.entrypoint, draft.command = None, [start.UNKNOWN]

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        if change.env and self.variables.document.syntax == "sh":
            raise Inexpressible("--worker-pool-spec has no key for variables; a --config file has")
        return super().write(profile, change)
