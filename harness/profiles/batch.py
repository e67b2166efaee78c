"""A container of an AWS Batch job definition."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

from harness.core.errors import InputError
from harness.core.sizes import GIB, MIB
from harness.profiles import docker_options, nodes, pods, start, values
from harness.profiles.draft import Draft
from harness.profiles.editor import Editor
from harness.profiles.job import Job
from harness.profiles.profile import (
    ELSEWHERE,
    SCRATCH,
    VOLUME,
    Change,
    Edit,
    Inexpressible,
    Origin,
    Profile,
)
from harness.profiles.tree import Node, first
from harness.profiles.variables import concealed

_SHAPES = ("containerProperties", "nodeProperties", "ecsProperties", "eksProperties")
_FORMER_NAMES = {"MEMORY": "memory", "VCPU": "vcpus"}
# The only sizes that Fargate sells: GiB for each number of vCPUs.
_FARGATE = {
    0.25: (0.5, 1, 2),
    0.5: range(1, 5),
    1: range(2, 9),
    2: range(4, 17),
    4: range(8, 31),
    8: range(16, 61, 4),
    16: range(32, 121, 8),
    32: (60, 120, 244),
}


def recognises(root: Node) -> bool:
    if isinstance(root.value, list):
        return any(item.has(*_SHAPES) for item in root.items)
    keys = (*_SHAPES, "jobDefinitions", "resourceRequirements", "linuxParameters")
    return root.has(*keys) or bool(_of_cloudformation(root))


def _of_cloudformation(root: Node) -> list[Node]:
    resources = root["Resources"].children if root.has("Resources") else []
    kinds = ((one, start.text_at(one, "Type")) for one in resources)
    return [one["Properties"] for one, kind in kinds if kind == "AWS::Batch::JobDefinition"]


def _hide_functions(node: Node) -> None:
    """`!Ref X` and `{"Fn::Sub": ...}` have their values once the stack is made."""
    is_spelt_out = any(re.fullmatch("Ref|Fn::.*", str(child.key)) for child in node.children)
    if node.tag.startswith("!") or is_spelt_out:
        node.value = values.unknown("a function of CloudFormation")
    for child in node.children:
        _hide_functions(child)


def jobs(root: Node) -> list[Job]:
    listed = root if isinstance(root.value, list) else root["jobDefinitions"]
    found = []
    for definition in (stack := _of_cloudformation(root)):
        root.document.capitalises = True
        _hide_functions(definition)
    for definition in stack or (_latest_active(listed.items) if listed else [root]):
        fargate = "FARGATE" in (item.text for item in definition["platformCapabilities"].items)
        resource = definition.parent if stack else None
        name = str(resource.key) if resource else definition["jobDefinitionName"].text or "job"
        if revision := definition["revision"].text:
            name += f":{revision}"
        for part, job in _containers(definition, fargate):
            job.name = f"{name}/{part}" if part else name
            job.whole = definition if definition["nodeProperties"] else None
            job.nodes = nodes.at(definition, "nodeProperties.numNodes")
            if isinstance(job, _Container):
                job.definition = definition
            found.append(job)
    return found


def _latest_active(definitions: list[Node]) -> list[Node]:
    """The revision of each name that a job would get."""
    active = [item for item in definitions if item["status"].text in ("ACTIVE", "")]
    if definitions and not active:
        raise InputError("none of its job definitions is ACTIVE", "Describe one that is.")
    by_revision = sorted(active, key=lambda item: item["revision"].text.rjust(20))
    return list({item["jobDefinitionName"].text: item for item in by_revision}.values())


def _containers(owner: Node, fargate: bool) -> Iterator[tuple[str, Job]]:
    bare = owner if owner.has("resourceRequirements", "linuxParameters") else owner["container"]
    if container := first(owner["containerProperties"], bare):
        yield "", _Container(container, fargate)
    for task in owner["ecsProperties.taskProperties"].items:
        for container in task["containers"].items:
            yield container["name"].text, _Container(container, fargate, task)
    pod = owner["eksProperties.podProperties"]
    for container in pod["containers"].items:
        yield container["name"].text, _OnEks([pod], [container], pods.Cluster([]))
    for group in owner["nodeProperties.nodeRangeProperties"].items:
        for part, job in _containers(group, fargate):
            yield f"nodes-{group['targetNodes'].text}/{part}".rstrip("/"), job


class _OnEks(pods.Container):
    platform = "batch"
    units = ("Mi", "")


class _Container(Job):
    platform = "batch"
    definition: Node

    def __init__(self, container: Node, fargate: bool, task: Node | None = None) -> None:
        self._container = container
        self._linux = container["linuxParameters"]
        self._task = task or container
        self._volumes = (task or container)["volumes"]
        self._fargate = fargate or (task or container).has("fargatePlatformConfiguration")

    def _requirement(self, kind: str) -> Node:
        found = self._container["resourceRequirements"].having("type", kind)
        return found[-1]["value"] if found else self._container[_FORMER_NAMES.get(kind, kind)]

    def _mounts(self) -> Iterator[tuple[Node, docker_options.Mount]]:
        for point in self._container["mountPoints"].items:
            writable = point["readOnly"].text.lower() != "true"
            yield (
                point,
                docker_options.Mount(point["containerPath"].text, "host", writable=writable),
            )
        for tmpfs in self._linux["tmpfs"].items:
            size = tmpfs["size"].text + "m"
            yield tmpfs, docker_options.Mount(tmpfs["containerPath"].text, kind="tmpfs", size=size)

    def _origin(self, point: Node) -> Origin:
        """A volume with nothing but a name is one that Docker makes for the job."""
        with suppress(InputError):
            for volume in self._volumes.having("name", point["sourceVolume"].text):
                if volume.mapping.keys() <= {"name", "host"} and not volume["host.sourcePath"]:
                    return VOLUME
        return ELSEWHERE

    def read(self, draft: Draft) -> None:
        container = self._container
        draft.memory = draft.take(self._requirement("MEMORY"), values.mebibytes)
        draft.user = draft.take(container["user"], values.user)
        draft.read_only = bool(draft.take(container["readonlyRootFilesystem"], values.switch))
        words = [word.text for word in container["command"].items]
        if self._fargate:
            self._read_fargate(draft)
        else:
            self._read_ec2(draft)
        for node, mount in self._mounts():
            origin = SCRATCH if mount.kind == "tmpfs" else self._origin(node)
            docker_options.apply_mount(draft, mount, origin)
        for entry in container["environment"].items:
            draft.env[entry["name"].text] = entry["value"].text
        for entry in container["secrets"].items:
            draft.env[entry["name"].text] = None
        draft.assume("the submission overrides nothing")
        draft.command = list(map(self._substituted, words)) or None
        architecture = start.text_at(self._task, "runtimePlatform.cpuArchitecture")
        draft.architecture = start.architecture_of(architecture)
        docker_options.apply_vendor(draft)

    def _substituted(self, word: str) -> str:
        if not word.startswith("Ref::"):
            return start.UNKNOWN if "Ref::" in word else word
        name = word.removeprefix("Ref::")
        return concealed(
            name, start.text_at(self.definition, f"parameters.{name}") or start.UNKNOWN
        )

    def _read_fargate(self, draft: Draft) -> None:
        draft.cpus = draft.take(self._requirement("VCPU"), values.number)
        draft.assume("Fargate's /dev/shm, whose size is not documented, is the runtime's default")
        refused = (
            *(self._linux["sharedMemorySize"], self._linux["maxSwap"], self._requirement("GPU")),
            *(self._container["ulimits"], self._container["privileged"]),
        )
        for node in refused:
            if node.value and node.value != "false":
                draft.drop(f"{node.path} is left out: Fargate does not take it")

    def _read_ec2(self, draft: Draft) -> None:
        draft.shm = draft.take(self._linux["sharedMemorySize"], values.mebibytes)
        draft.swap = draft.take(self._linux["maxSwap"], values.mebibytes) or 0
        draft.gpus = draft.take(self._requirement("GPU"), values.count) or 0
        draft.privileged = bool(draft.take(self._container["privileged"], values.switch))
        draft.assume("no CPU limit: on EC2, VCPU is a share and not a cap")
        for limit in self._container["ulimits"].items:
            sides = (limit["softLimit"], limit["hardLimit"])
            if not all(sides):
                raise InputError(f"{limit.path} is incomplete", "Give softLimit and hardLimit.")
            draft.ulimit(limit["name"].text, *(draft.take(side, values.bound) for side in sides))
        for device in self._linux["devices"].items:
            docker_options.apply_device(draft, device["hostPath"].text)

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        self.refuse(change, "cap_add", "pids")
        editor, container = Editor(), self._container
        if self._fargate:
            self._write_fargate(editor, profile, change)
        else:
            self._write_ec2(editor, change)
        if change.user:
            editor.set(container["user"], change.user)
        if change.writable_root and container["readonlyRootFilesystem"]:
            editor.set(container["readonlyRootFilesystem"], False)
        if change.writable_tmp:
            editor.remove(*(node for node, mount in self._mounts() if mount.target == "/tmp"))
            editor.set_entry(self._volumes, "name", {"name": "scratch-tmp"})
            point = {"sourceVolume": "scratch-tmp", "containerPath": "/tmp"}
            editor.append(container["mountPoints"], point)
        editor.set_variables(container["environment"], "name", change.env)
        return editor.edits()

    def _write_ec2(self, editor: Editor, change: Change) -> None:
        if change.cpus:
            raise Inexpressible("AWS Batch on EC2 has no CPU limit, since VCPU is only a share")
        if change.shm:
            editor.set(self._linux["sharedMemorySize"], change.shm // MIB)
            editor.remove(*(node for node, mount in self._mounts() if mount.covers_shm))
        if change.memory:
            self._require(editor, "MEMORY", change.memory // MIB)
        for name, (soft, hard) in change.ulimits.items():
            entry = {"name": name, "softLimit": soft, "hardLimit": hard}
            editor.set_entry(self._container["ulimits"], "name", entry)

    def _write_fargate(self, editor: Editor, profile: Profile, change: Change) -> None:
        self.refuse(change, "shm", "ulimits", who="Fargate")
        if not change.memory and not change.cpus:
            return
        memory, cpus = change.memory or profile.memory or 0, change.cpus or profile.cpus or 0
        offers = ((n, size * GIB) for n, sizes in _FARGATE.items() for size in sizes)
        fitting = [(n, size) for n, size in offers if n >= cpus and size >= memory]
        if not fitting:
            raise Inexpressible("Fargate offers no task that large")
        vcpus, size = fitting[0]
        if vcpus != profile.cpus:
            self._require(editor, "VCPU", vcpus)
        if size != profile.memory:
            self._require(editor, "MEMORY", math.ceil(size / MIB))

    def _require(self, editor: Editor, kind: str, amount: float) -> None:
        node = self._requirement(kind)
        if node and str(node.key).lower() in _FORMER_NAMES.values():
            editor.set(node, amount)
        else:
            entry = {"type": kind, "value": str(amount)}
            editor.set_entry(self._container["resourceRequirements"], "type", entry)
