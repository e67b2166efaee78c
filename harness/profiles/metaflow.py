"""A step of a Metaflow flow. The flow is parsed, and never imported."""

import ast
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.core.errors import InputError
from harness.core.sizes import MIB
from harness.profiles import docker_options, folding, nodes, pods, python_source, start, values
from harness.profiles.draft import Draft, is_shm
from harness.profiles.folding import COMPUTED
from harness.profiles.job import Job
from harness.profiles.launch import applying
from harness.profiles.launch.following import Launch
from harness.profiles.profile import ELSEWHERE, SCRATCH, Change, Edit, Inexpressible, Profile
from harness.profiles.tree import Document, Node, from_plain

_COMPUTE = ("batch", "kubernetes")
_DEFAULTS = {"cpu": 1, "memory": 4096}
_PER_NODE = ("nproc_per_node", "nproc-per-node")
_MEGABYTE = 1_000_000

Arguments = dict[Any, Any]


def jobs(text: str) -> list[Job]:
    module = python_source.parse(text)
    aliases = {
        alias.asname: alias.name
        for node in module.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
    constants = python_source.constants(module.body, {})
    steps = []
    for flow in (node for node in module.body if isinstance(node, ast.ClassDef)):
        scope = python_source.constants(flow.body, constants)
        functions = [node for node in flow.body if isinstance(node, ast.FunctionDef)]
        parallel = {k: n for one in functions for k, n in _parallel(one, constants).items()}
        for function in functions:
            decorators = dict(_decorator(d, scope, aliases) for d in function.decorator_list)
            wrapped = dict(_decorator(d, scope, aliases) for d in _wrapped(function))
            if "step" in decorators:
                steps.append(Step(function.name, wrapped | decorators, parallel.get(function.name)))
                steps[-1].wrapped = [name for name in wrapped if name not in decorators]
                steps[-1].per_node = _per_node(function, scope)
    return [step for step in steps if step.asks_for_resources] or list(steps)


def _wrapped(function: ast.FunctionDef) -> list[ast.Call]:
    """Metaflow's decorators that are handed to one of the user's, as in `@maybe(batch(...))`."""
    inner = (one for d in function.decorator_list if isinstance(d, ast.Call) for one in d.args)
    known = (*_COMPUTE, "resources", "environment")
    return [one for one in inner if isinstance(one, ast.Call) and folding.callee(one) in known]


def _parallel(function: ast.FunctionDef, constants: Mapping[str, Any]) -> dict[str, int | None]:
    """The count for STEP, if this step ends in `self.next(self.STEP, num_parallel=N)`."""
    match function.body[-1]:
        case ast.Expr(ast.Call(_, [ast.Attribute(_, step)], [ast.keyword("num_parallel", value)])):
            count = folding.fold(value, python_source.constants(function.body, constants))
            return {step: nodes.fewest(_text(count))}
    return {}


def _decorator(
    node: ast.expr, constants: Mapping[str, Any], aliases: Mapping[str, str]
) -> tuple[str, Arguments]:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    name = folding.callee(call)
    return aliases.get(name, name), folding.keywords(call, constants)


def _per_node(function: ast.FunctionDef, constants: Mapping[str, Any]) -> str | None:
    """What the step tells torchrun, through `current.torch.run` or a command of its own."""
    scope = python_source.constants(function.body, constants)
    for node in ast.walk(function):
        match node:
            case ast.keyword("nproc_per_node", value):
                return _text(folding.fold(value, scope))
            case ast.Dict(keys, items):
                for key, item in zip(keys, items, strict=True):
                    if isinstance(key, ast.Constant) and key.value in _PER_NODE:
                        return _text(folding.fold(item, scope))
    return None


def _text(value: Any) -> str:
    if isinstance(value, str | int | float):
        return str(value)
    return python_source.RUNNING


class Step(Job):
    platform = "metaflow"
    per_node: str | None = None
    wrapped: Sequence[str] = ()

    def __init__(self, name: str, decorators: dict[str, Arguments], count: int | None) -> None:
        self.name = name
        self.nodes = count
        self._decorators = decorators
        self._compute = next((kind for kind in _COMPUTE if kind in decorators), "")
        self._sizing = [kind for kind in (self._compute, "resources") if kind in decorators]
        self._own = decorators.get(self._compute, {})
        self._variables = decorators.get("environment", {}).get("vars")
        self.asks_for_resources = bool(self._sizing)

    def _default(self, decorator: str, key: str) -> int | None:
        """@batch's own defaults count only where there is no @resources."""
        return None if decorator == "batch" and len(self._sizing) > 1 else _DEFAULTS.get(key)

    def _amount(self, draft: Draft, key: str, parser: Callable[[str], float]) -> float | None:
        amounts = []
        for decorator in self._sizing or ["batch"]:
            arguments = self._decorators.get(decorator, {})
            value = arguments.get(key, arguments.get(COMPUTED))
            if value is None and (value := self._default(decorator, key)) and key == "memory":
                draft.assume(f"@{decorator} asks for its default memory, {value}")
            if value is not None:
                amounts.append(draft.parse(f"{key} in @{decorator}", _text(value), parser))
        if not amounts or None in amounts:
            return None
        outright = self._compute == "kubernetes" and key in ("gpu", "shared_memory")
        return amounts[-1] if outright else max(amount or 0 for amount in amounts)

    def read(self, draft: Draft) -> None:
        if all(kind in self._decorators for kind in _COMPUTE):
            raise InputError(f"the step {self.name} has @batch and @kubernetes", "Keep one.")
        for name in self.wrapped:
            draft.assume(f"the decorator that is given {name}(...) applies it")
        if not self._compute:
            draft.assume("the run adds `--with batch`; without it nothing is imposed")
        draft.shm = int(self._amount(draft, "shared_memory", _whole) or 0) * MIB
        draft.gpus = int(self._amount(draft, "gpu", _whole) or 0)
        if self._compute == "kubernetes":
            self._read_kubernetes(draft)
        else:
            self._read_batch(draft)
        if self._own.get("use_tmpfs") or self._own.get("tmpfs_size"):
            path = _text(self._own.get("tmpfs_path", "/metaflow_temp"))
            size = _text(self._own.get("tmpfs_size") or 0) + "m"
            docker_options.apply_mount(
                draft, docker_options.Mount(path, kind="tmpfs", size=size), SCRATCH
            )
        self._read_environment(draft)
        self._read_start(draft)

    def launch(self, draft: Draft) -> Launch:
        if self.per_node is None and "torchrun" not in self._decorators:
            return super().launch(draft)
        count = [f"--nproc-per-node={self.per_node}"] if self.per_node else []
        return applying.of_container(["torchrun", *count], draft)

    def _read_start(self, draft: Draft) -> None:
        """Metaflow writes the command: a pod's `command`, or the CMD of a Batch job."""
        draft.command = [start.UNKNOWN]
        draft.entrypoint = [] if self._compute == "kubernetes" else None
        vendor = _text(self._own.get("gpu_vendor") or "nvidia").lower()
        if draft.gpus and vendor in ("nvidia", "amd"):
            draft.gpu_vendor = "amd" if vendor == "amd" else "nvidia"
        selector = self._own.get("node_selector")
        if isinstance(selector, str):
            selector = dict(pair.strip().partition("=")[::2] for pair in selector.split(","))
        if isinstance(selector, dict):
            label = _text(selector.get(pods.ARCHITECTURE_LABELS[0]))
            draft.architecture = start.architecture_of(label)
        claims = self._own.get("persistent_volume_claims")
        for target in claims.values() if isinstance(claims, dict) else ():
            draft.mount(_text(target), writable=False)

    def _read_batch(self, draft: Draft) -> None:
        draft.memory = int(self._amount(draft, "memory", _whole) or 0) * MIB
        swap = _text(self._own.get("max_swap") or 0)
        draft.swap = draft.parse("max_swap in @batch", swap, values.mebibytes) or 0
        draft.privileged = self._own.get("privileged") is True
        draft.assume("no CPU limit: on AWS Batch with EC2, cpu is a share and not a cap")
        for volume in self._host_volumes():
            target = volume.rpartition(":")[2]
            docker_options.apply_mount(
                draft, docker_options.Mount(target, source="host"), ELSEWHERE
            )

    def _host_volumes(self) -> list[str]:
        volumes = self._own.get("host_volumes") or []
        return list(map(_text, volumes if isinstance(volumes, list) else [volumes]))

    def _read_kubernetes(self, draft: Draft) -> None:
        qos = draft.parse("qos in @kubernetes", _text(self._own.get("qos") or ""), str.lower)
        if qos == "guaranteed":
            draft.memory = int(self._amount(draft, "memory", _whole) or 0) * _MEGABYTE
            draft.cpus = self._amount(draft, "cpu", values.number)
        else:
            draft.assume('no memory or CPU limit: without qos="Guaranteed" they are only requests')
        if draft.memory and isinstance(draft.shm, int) and draft.shm > draft.memory:
            draft.shm = draft.memory
            draft.assume("/dev/shm is as large as the pod's memory limit")
        context = self._own.get("security_context") or {}
        if not isinstance(context, dict):
            draft.cannot_tell("security_context in @kubernetes", "it is computed")
            context = {}
        container = from_plain({"securityContext": _camel(context)}, Node(Document("python")))
        pod = pods.Container([container["pod"]], [container], pods.Cluster([]))
        pod.read_security(draft)

    def _read_environment(self, draft: Draft) -> None:
        variables = self._variables or {}
        if not isinstance(variables, dict) or COMPUTED in variables:
            draft.drop("the variables that @environment computes are left out")
        for name, value in variables.items() if isinstance(variables, dict) else ():
            if isinstance(name, str):
                draft.env[name] = _text(value)

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        self.refuse(change, "pids", "ulimits", "cap_add", "default_filter")
        edits = _Edits(self.name, self._decorators)
        if self._compute == "kubernetes":
            self._write_kubernetes(edits, profile, change)
        else:
            self._write_batch(edits, change)
        if change.shm:
            self._size(edits, "shared_memory", change.shm // MIB)
        if change.writable_tmp:
            edits.set(self._compute or "batch", ["use_tmpfs"], True)
            edits.set(self._compute or "batch", ["tmpfs_path"], "/tmp")
        for name, value in change.env.items():
            edits.set("environment", ["vars", name], value)
        return edits.edits()

    def _write_batch(self, edits: "_Edits", change: Change) -> None:
        self.refuse(change, "cpus", "user", who="Metaflow on AWS Batch")
        if change.memory:
            self._size(edits, "memory", change.memory // MIB)
        others = [v for v in self._host_volumes() if not is_shm(v.rpartition(":")[2])]
        if change.shm and others != self._host_volumes():
            edits.set("batch", ["host_volumes"], others or None)

    def _write_kubernetes(self, edits: "_Edits", profile: Profile, change: Change) -> None:
        memory = change.memory or profile.memory
        if change.shm and memory and change.shm > memory:
            raise Inexpressible("Kubernetes caps /dev/shm at the pod's memory limit")
        if change.memory:
            self._size(edits, "memory", math.ceil(change.memory / _MEGABYTE))
        if change.cpus:
            self._size(edits, "cpu", values.plain_number(change.cpus))
        if (change.memory or change.cpus) and not profile.memory:
            edits.set("kubernetes", ["qos"], "Guaranteed")
        if change.user:
            ids = pods.user_ids(change.user)
            for key, id_ in zip(("run_as_user", "run_as_group"), ids, strict=False):
                edits.set("kubernetes", ["security_context", key], id_)
            if ids[0] == 0:
                edits.set("kubernetes", ["security_context", "run_as_non_root"], None)
        if change.writable_root:
            edits.set("kubernetes", ["security_context", "read_only_root_filesystem"], None)

    def _size(self, edits: "_Edits", key: str, amount: float) -> None:
        """Wherever it is given, and wherever a default would outweigh it."""
        holders = [
            decorator
            for decorator in self._sizing
            if key in self._decorators[decorator] or (self._default(decorator, key) or 0) > amount
        ]
        for decorator in holders or self._sizing[:1] or ["resources"]:
            edits.set(decorator, [key], amount)


def _whole(text: str) -> float:
    return values.bounded(int(values.number(text)) * MIB) // MIB


def _camel(value: Any, depth: int = 0) -> Any:
    """The Python client's run_as_user is the manifest's runAsUser."""
    if isinstance(value, dict) and depth < 2:
        names = (str(key).split("_") for key in value)
        keys = (first + "".join(map(str.capitalize, others)) for first, *others in names)
        return {key: _camel(v, depth + 1) for key, v in zip(keys, value.values(), strict=True)}
    if isinstance(value, list):
        return list(map(_text, value))
    return value if value is None else _text(value)


class _Edits:
    """Arguments of a step's decorators, and keys of those that are dicts. None removes."""

    def __init__(self, step: str, decorators: dict[str, Arguments]) -> None:
        self._step = f"the step `{step}`"
        self._decorators = decorators
        self._changed: list[Edit] = []
        self._added: dict[tuple[str, ...], dict[str, Any]] = {}

    def set(self, decorator: str, keys: list[str], value: Any) -> None:
        path, depth = (decorator, *keys), 0
        holder: Any = self._decorators
        while depth < len(path) and isinstance(holder, dict) and path[depth] in holder:
            holder, depth = holder[path[depth]], depth + 1
        if depth == len(path):
            place = f"`{path[-1]}`"
            text = "" if value is None else _written(path[:-1], {path[-1]: value})
            verb = f"remove {place} from" if value is None else f"replace {place} in"
            self._changed.append(Edit(f"{verb} {self._place(path[:-1])}", text, "python"))
        elif value is not None:
            contents = self._added.setdefault(path[:depth], {})
            for key in path[depth:-1]:
                contents = contents.setdefault(key, {})
            contents[path[-1]] = value

    def _place(self, path: tuple[str, ...]) -> str:
        if not path:
            return f"the decorators of {self._step}, above `@step`"
        argument = f"`{path[1]}` of " if path[1:] else ""
        return f"{argument}`@{path[0]}` on {self._step}"

    def edits(self) -> list[Edit]:
        added = [
            Edit(f"add to {self._place(path)}", _written(path, contents), "python")
            for path, contents in self._added.items()
        ]
        imports = ", ".join(self._added.get((), ()))
        if imports:
            added.append(Edit("add to the imports", f"from metaflow import {imports}", "python"))
        return self._changed + added


def _written(path: tuple[str, ...], contents: dict[str, Any]) -> str:
    if not path:
        return "\n".join(f"@{name}({_written((name,), args)})" for name, args in contents.items())
    if len(path) == 1:
        return ", ".join(f"{key}={_literal(value)}" for key, value in contents.items())
    return _literal(contents)[1:-1]


def _literal(value: Any) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
