"""A SkyPilot task: on a bare machine, in Docker there, or in a pod."""

import math
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import InputError
from harness.profiles import (
    docker,
    docker_edits,
    docker_options,
    nodes,
    sagemaker,
    shell,
    start,
    values,
)
from harness.profiles.draft import Draft
from harness.profiles.editor import Editor
from harness.profiles.job import Job
from harness.profiles.launch import applying, following
from harness.profiles.pods import Cluster, Container
from harness.profiles.profile import ELSEWHERE, UNCONFINED, Change, Edit, Profile
from harness.profiles.shell import Outside
from harness.profiles.tree import Node, first
from harness.profiles.variables import filled_in

_KEYS = {
    *("name", "workdir", "num_nodes", "resources", "envs", "secrets", "managed_secrets", "setup"),
    *("run", "file_mounts", "volumes", "volume_mounts", "config", "service", "pool", "job"),
    *("event_callback", "inputs", "outputs", "file_mounts_mapping", "api_server_access"),
    *("experimental", "_metadata"),
}
_OPEN_FILES = 1 << 20
_ON_KUBERNETES = re.compile(r"(k8s|kubernetes|ssh)(/.*)?", re.IGNORECASE)
_NOT_A_GPU = re.compile(r"tpu|trainium|inferentia|gaudi", re.IGNORECASE)


def recognises(root: Node) -> bool:
    is_a_task = root.has("run", "setup", "resources") and not root.has("$schema")
    return is_a_task and root.mapping.keys() <= _KEYS


def jobs(roots: Sequence[Node], outside: Outside) -> list[Job]:
    found: list[Job] = []
    for index, root in enumerate(filter(recognises, roots), 1):
        task = Task(root, outside)
        task.name = (root["name"].text or f"task-{index}") if roots[1:] else ""
        root.document.name = task.name
        found += task.containers() or [task]
    return found


class Task(Job):
    platform = "skypilot"

    def __init__(self, root: Node, outside: Outside) -> None:
        secrets = root["secrets"]
        named = (
            secrets.value if isinstance(secrets.value, dict) else (s.text for s in secrets.items)
        )
        self._secrets = dict.fromkeys(named)
        supplied = {k: v for k, v in outside.supplied.items() if k not in self._secrets}
        self._root, self._outside = root, replace(outside, supplied=supplied)
        root.document.expand = filled_in(supplied)
        self.nodes = nodes.at(root, "num_nodes", 1)
        resources = root["resources"]
        self._choices = first(resources["any_of"], resources["ordered"]).items
        self._config = first(root["config"], root["experimental.config_overrides"])
        self._run_options = self._config["docker.run_options"]
        try:
            words = [w for one in self._run_options.one_or_more for w in shlex.split(one.text)]
        except ValueError:
            raise InputError(f"{self._run_options.path} has an open quote", "Close it.") from None
        self._options = docker_options.parse(words)
        place = first(self._resource("infra"), self._resource("cloud")).text
        self._is_a_pod = bool(_ON_KUBERNETES.fullmatch(place))
        images = self._resource("image_id")
        listed = images.value.values() if isinstance(images.value, dict) else [images]
        self._is_in_docker = any(one.text.startswith("docker:") for one in listed)
        self._is_in_docker &= not self._is_a_pod

    def _resource(self, key: str) -> Node:
        return first(*(owner[key] for owner in (*self._choices[:1], self._root["resources"])))

    def _variables(self) -> dict[str, str | None]:
        found = {k: v.text if v else None for k, v in self._root["envs"].mapping.items()}
        supplied = {k: v for k, v in self._outside.supplied.items() if k in found}
        return found | supplied | self._secrets

    def _provided(self, gpus: object) -> dict[str, str]:
        counts = {"SKYPILOT_NUM_NODES": self.nodes, "SKYPILOT_NUM_GPUS_PER_NODE": gpus}
        others = (f"SKYPILOT_{name}" for name in ("NODE_RANK", "NODE_IPS", "TASK_ID"))
        known = {name: str(count) for name, count in counts.items() if count}
        return values.unknown_variables(*counts, *others) | known

    def containers(self) -> list[Job]:
        """A `docker run` in the task's own command has limits of its own."""
        if "docker" not in (text := self._root["run"].text):
            return []
        draft = Draft(self.platform, Path(os.devnull), env=self._variables())
        self._read_gpus(draft)
        outside = replace(self._outside, provided=self._provided(draft.gpus))
        commands = shell.commands(text, outside, applying.of_container([], draft).env, [])
        others = (one for one in commands if "docker" not in one.words)
        if any(one.has_launcher or one.trains for one in following.launches(others, outside)):
            return []
        found = docker.jobs(commands, outside, "`run`")
        for job in found:
            job.nodes = self.nodes
        return found

    def read(self, draft: Draft) -> None:
        draft.env |= self._variables()
        if self._is_in_docker:
            self._read_docker(draft)
        elif self._is_a_pod:
            self._read_pod(draft)
        else:
            draft.host_shm("the task runs on the machine itself")
            draft.seccomp = UNCONFINED
            draft.assume("no memory or CPU limit: `memory` and `cpus` only choose the machine")
        if "nofile" not in draft.ulimits:
            draft.ulimit("nofile", _OPEN_FILES, _OPEN_FILES)
            draft.assume(f"SkyPilot starts the task with a ulimit nofile of {_OPEN_FILES}")
        if not self._root["num_nodes"]:
            draft.assume("one node, SkyPilot's default")
        self._read_gpus(draft)
        draft.entrypoint, draft.command = (
            [],
            ["bash", "-c", self._root["run"].text or start.UNKNOWN],
        )
        draft.provided |= self._provided(draft.gpus)
        for target in self._root["file_mounts"].mapping:
            draft.mount(target, host=True)
        if self._root["setup"]:
            draft.drop("`setup` is not run: the image has to hold what that installs")

    def _read_docker(self, draft: Draft) -> None:
        docker_options.read(self._options, draft, lambda _: ELSEWHERE)
        if not draft.shm and not self._options.every("shm-size"):
            draft.host_shm("SkyPilot gives it a third of the machine's free memory")
        draft.cap_add.append("SYS_RESOURCE")
        draft.assume("the task runs on a virtual machine, whose size `memory` and `cpus` choose")

    def _read_pod(self, draft: Draft) -> None:
        kubernetes = self._config["kubernetes"]
        draft.seccomp = UNCONFINED
        if pod := kubernetes["pod_config.spec"]:
            own, containers = dict(draft.env), pod["containers"].items or [pod["containers"]]
            Container([pod], containers[:1], Cluster([])).read(draft)
            draft.env |= own
        if not draft.shm and draft.memory:
            draft.shm = draft.memory
            draft.assume("/dev/shm is as large as the pod's memory limit")
        elif not draft.shm:
            draft.host_shm("SkyPilot mounts an emptyDir with no sizeLimit")
        if kubernetes["set_pod_resource_limits"].text.lower() not in ("", "false"):
            draft.cannot_tell(
                "the memory limit", "set_pod_resource_limits makes one of the request"
            )
        else:
            draft.assume("SkyPilot's `memory` and `cpus` are only requests")

    def _read_gpus(self, draft: Draft) -> None:
        node = first(self._resource("accelerators"), self._resource("gpus"))
        if isinstance(node.value, dict):
            offers = [f"{k}:{v.text}" if v else k for k, v in node.value.items()]
        else:
            offers = [item.text for item in node.one_or_more]
        if offers[1:] or self._choices[1:]:
            draft.assume("of the resources that would do, the task gets the first")
        if offers and not _NOT_A_GPU.search(offers[0]):
            draft.gpus = draft.parse("the GPUs", offers[0], _count) or 0
            draft.gpu_vendor = "amd" if re.match(r"(?i)amd|mi\d", offers[0]) else "nvidia"
        elif not offers and self._resource("instance_type"):
            draft.gpus = sagemaker.gpus_of(self._resource("instance_type").text, draft)
            draft.assume("the GPUs are the instance type's, which is known only for AWS")

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        editor, rest = Editor(), replace(change, env={})
        editor.set_in_mapping(self._root["envs"], change.env)
        if not self._is_in_docker:
            limits = ("shm", "memory", "pids", "cpus", "ulimits", "cap_add", "user", "writable_tmp")
            self.refuse(rest, *limits, who="SkyPilot, outside Docker on a virtual machine,")
            return editor.edits()
        rewrite = docker_edits.rewrite(self._options, profile, rest)
        if not isinstance(self._run_options.value, str):
            while rewrite.added:
                editor.append(self._run_options, shlex.join(rewrite.added.pop(0)))
        return rewrite.edits(f"`{self._run_options.path}`") + editor.edits()


def _count(text: str) -> int:
    """Of `NAME[:COUNT]`, where NAME may be a size or a vendor and a size."""
    last = text.rpartition(":")[2].strip()
    return math.ceil(float(last)) if ":" in text and re.fullmatch(values.NUMBER, last) else 1
