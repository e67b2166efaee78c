"""A container of a Kubernetes pod, whatever holds the pod."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from harness.core.errors import InputError
from harness.inside.secrecy import shown
from harness.profiles import pod_placement, start, values
from harness.profiles.draft import SHM, Draft, is_shm
from harness.profiles.editor import Editor
from harness.profiles.job import Job
from harness.profiles.launch import applying, programs
from harness.profiles.launch.following import Launch
from harness.profiles.profile import (
    DEFAULT_FILTER,
    ELSEWHERE,
    SCRATCH,
    UNCONFINED,
    Change,
    Edit,
    Inexpressible,
    Profile,
)
from harness.profiles.tree import Node, first
from harness.profiles.variables import concealed

T = TypeVar("T")

_HOLDS_ROLES = re.compile("[Rr]eplicaSpecs$")
_GPU = re.compile(r"(nvidia|amd)\.com/(gpu.*|mig-.*)")
ARCHITECTURE_LABELS = ("kubernetes.io/arch", "beta.kubernetes.io/arch")
_REQUIRED = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
_REFERENCE = re.compile(r"\$\$|\$\(([\w.-]+)\)")


def name_of(item: Node) -> str:
    name = first(item["metadata.name"], item["metadata.generateName"], item["kind"]).text
    return item["kind"].text if "\0" in name else name


def pods_in(node: Node, role: str) -> Iterator[tuple[str, Node]]:
    """Every kind of workload holds the same pod specification, each at its own depth."""
    if node.has("containers"):
        yield role, node
    elif isinstance(node.value, dict):
        for key, child in node.value.items():
            if key != "versions":  # a CustomResourceDefinition's schema
                yield from pods_in(child, key if _HOLDS_ROLES.search(str(node.key)) else role)
    elif isinstance(node.value, list):
        for child in node.value:
            named = child.has("name", "groupName")
            name = first(child["name"], child["groupName"]).text if named else role
            yield from pods_in(child, name)


class Cluster:
    """The other objects in the file."""

    def __init__(self, objects: Sequence[Node]) -> None:
        self._named = {(item["kind"].text, name_of(item)): item for item in objects}
        self._ranges = [item for item in objects if item["kind"].text == "LimitRange"]

    def named(self, name: str, *kinds: str) -> list[Node]:
        return [self._named[kind, name] for kind in kinds if (kind, name) in self._named]

    def config(self, reference: Node) -> dict[str, Node] | None:
        found = self.named(reference["name"].text, "ConfigMap") if reference else []
        return found[0]["data"].mapping if found else None

    def default_limit(self, resource: str) -> Node | None:
        ranges = self._ranges
        limits = [i for item in ranges for i in item["spec.limits"].having("type", "Container")]
        defaults = (first(i["default"][resource], i["max"][resource]) for i in limits)
        return next(filter(None, defaults), None)


class Container(Job):
    """A pod and its container, each in layers of which the first wins."""

    platform = "kubernetes"
    units = ("Mi", "Gi")

    def __init__(self, pods: list[Node], containers: list[Node], cluster: Cluster) -> None:
        self._pods = pods
        self._containers = containers
        self._cluster = cluster
        self.image = start.text_at(self._own("image"))
        # What an operator adds: the ranks that it has room for on a node, its variables, and the
        # container whose mpirun starts the ranks in this one.
        self.slots: int | None = None
        self.provided: dict[str, str] = {}
        self.launcher: Container | None = None

    def _resources(self) -> list[Node]:
        return [container["resources"] for container in self._containers]

    def _limit(self, resource: str) -> Node:
        return first(*(node["limits"].child(resource) for node in self._resources()))

    def _pod(self, path: str) -> Node:
        return first(*(pod[path] for pod in self._pods))

    def _own(self, path: str) -> Node:
        return first(*(container[path] for container in self._containers))

    def _security(self, key: str) -> Node:
        return first(self._own(f"securityContext.{key}"), self._pod(f"securityContext.{key}"))

    def _env_lists(self) -> list[Node]:
        return [container["env"] for container in self._containers]

    def _mounts(self) -> dict[str, tuple[Node, Node | None]]:
        """Each mount with its volume, by path."""
        volumes = {v["name"].text: v for pod in self._pods[::-1] for v in pod["volumes"].items}
        mounts = [mount for c in self._containers[::-1] for mount in c["volumeMounts"].items]
        return {
            mount["mountPath"].text.rstrip("/"): (mount, volumes.get(mount["name"].text))
            for mount in mounts
        }

    def read(self, draft: Draft) -> None:
        draft.memory = self._read_limit(draft, "memory", values.whole_quantity)
        draft.cpus = float(self._read_limit(draft, "cpu", values.quantity) or 0)
        asked = self._read_gpus(draft)
        self._read_mounts(draft)
        self.read_security(draft)
        self._read_environment(draft)
        draft.slots, draft.provided = self.slots, dict(self.provided)
        draft.assume("the node's ulimits and limit on processes are not imposed")
        self._read_start(draft)
        draft.scheduling = pod_placement.read(self._pods, asked)
        document = self._containers[-1].document
        for note in document.notes:
            draft.assume(note)
        for key in document.repeats:
            draft.assume(f"{key} is written twice, and the last counts, as for kubectl")

    def _read_gpus(self, draft: Draft) -> str | None:
        """Returns the name of the resource."""
        sides = (
            node[side].mapping for side in ("limits", "requests") for node in self._resources()
        )
        devices = {name: node for name, node in ChainMap(*sides).items() if "/" in name}
        cards = {
            k: draft.take(v, values.whole_quantity) for k, v in devices.items() if _GPU.match(k)
        }
        draft.gpus = sum(filter(None, cards.values()))
        for name in sorted(devices.keys() - cards.keys()):
            draft.refuse(f"the resource {shown(name)}")
        if not cards and any(node["claims"] for node in self._resources()):
            draft.cannot_tell("the GPUs", "a resource claim may hold some")
        asked = next((name for name, count in cards.items() if count != 0), None)
        if asked:
            draft.gpu_vendor = "amd" if asked.startswith("amd") else "nvidia"
        return asked

    def launch(self, draft: Draft) -> Launch:
        if self.launcher is None:
            return super().launch(draft)
        other = Draft(self.platform, draft.path)
        self.launcher.read(other)
        draft.assume("the launcher's command starts the ranks; the one shown here is the worker's")
        launch = self.launcher.launch(other)
        # Of the launcher's own variables, the ranks get only those that mpirun passes on.
        stage = launch.stage(programs.MPIRUN, programs.HOROVODRUN)
        named = {text.partition("=")[0] for text in stage.every("x|g?env")} if stage else set()
        passed = {k: v for k, v in launch.env.items() if k in named or k.startswith("OMPI_MCA_")}
        return replace(launch, env={**applying.of_container([], draft).env, **passed}, ulimits={})

    def _start(self, key: str) -> Node:
        return self._own(key)

    def _read_start(self, draft: Draft) -> None:
        # An operator or a Secret may define a variable that the file does not. In lower case it
        # is more likely the shell's, as in $(nproc).
        def expanded(word: str) -> str:
            absent = filter(str.isupper, _REFERENCE.findall(word))
            return _expanded(word, ChainMap(draft.env, dict.fromkeys(absent)))

        draft.entrypoint, draft.command = (
            list(map(expanded, start.words_of(self._start(key)) or ())) or None
            for key in ("command", "args")
        )
        draft.working_folder = start.text_at(self._own("workingDir"))
        with suppress(InputError):
            draft.architecture = start.architecture_of(self._architecture())

    def _architecture(self) -> str:
        selectors = (pod["nodeSelector"] for pod in self._pods)
        labels = [selector.child(label) for selector in selectors for label in ARCHITECTURE_LABELS]
        if selected := first(*labels):
            return selected.text
        # A node need match only one of the terms, so each has to ask for the same.
        allowed = {name for term in self._pod(_REQUIRED).items for name in _allowed(term) or [""]}
        return allowed.pop() if len(allowed) == 1 else ""

    def _read_limit(self, draft: Draft, resource: str, parser: Callable[[str], T]) -> T | None:
        node = self._limit(resource) or self._pod(f"resources.limits.{resource}")
        if not node and (default := self._cluster.default_limit(resource)):
            draft.assume(f"the {resource} limit is the default of the file's LimitRange")
            node = default
        if not node:
            requested = any(n["requests"][resource] for n in self._resources())
            why = "a request is not a limit" if requested else "a LimitRange may add one"
            draft.assume(f"no {resource} limit: {why}")
        return draft.take(node, parser)

    def _read_mounts(self, draft: Draft) -> None:
        if draft.take(self._pod("hostIPC"), values.switch):
            draft.host_shm("with hostIPC it is the node's")
            draft.refuse("a shared IPC namespace")
        for path, (mount, volume) in self._mounts().items():
            scratch = volume is not None and volume.has("emptyDir")
            fixed = volume is not None and volume.has("configMap", "secret", "projected")
            writable = not fixed and not draft.take(mount["readOnly"], values.switch)
            draft.mount(
                path, SCRATCH if scratch else ELSEWHERE, writable=writable, host=not scratch
            )
            if volume is not None and volume.has("configMap"):
                for key, node in (self._cluster.config(volume["configMap"]) or {}).items():
                    is_alone = mount["subPath"].text == key
                    draft.files[path if is_alone else f"{path}/{key}"] = start.text_at(node)
            if is_shm(path):
                self._read_shm(draft, mount, volume)
            elif path == "/tmp" and volume is not None and scratch:
                draft.tmp = draft.take(volume["emptyDir.sizeLimit"], values.whole_quantity)

    def _read_shm(self, draft: Draft, mount: Node, volume: Node | None) -> None:
        if volume is None:
            draft.cannot_tell("the size of /dev/shm", f"no volume matches {mount.path}")
        elif not volume.has("emptyDir"):
            draft.host_shm("a volume of the node or the cluster covers it")
        elif volume["emptyDir.medium"].text != "Memory":
            draft.host_shm("an emptyDir without `medium: Memory` is the node's disk")
        else:
            size = draft.take(volume["emptyDir.sizeLimit"], values.whole_quantity)
            pod = self._pod_memory(draft, draft.memory)
            if pod and (not size or pod < size):
                draft.assume("/dev/shm is as large as the pod's memory limit")
            if size or pod:
                draft.shm = min(filter(None, (size, pod)))
            else:
                draft.host_shm("the emptyDir has no sizeLimit, and the pod no memory limit")

    def _pod_memory(self, draft: Draft, own: int | None) -> int | None:
        """A pod has a limit only if it says so, or if every container has one."""
        if whole := self._pod("resources.limits.memory"):
            return draft.take(whole, values.whole_quantity)
        pod = self._pods[-1]
        others = [
            *(item for item in pod["containers"].items if item not in self._containers),
            *pod["initContainers"].having("restartPolicy", "Always"),
        ]
        sizes = [draft.take(c["resources.limits.memory"], values.whole_quantity) for c in others]
        return sum(filter(None, (own, *sizes))) if own and all(sizes) else None

    def read_security(self, draft: Draft) -> None:
        draft.privileged = bool(draft.take(self._security("privileged"), values.switch))
        draft.read_only = bool(draft.take(self._security("readOnlyRootFilesystem"), values.switch))
        draft.cap_add = [item.text for item in self._security("capabilities.add").items]
        draft.cap_drop = [item.text for item in self._security("capabilities.drop").items]
        ids = [draft.take(self._security(key), values.count) for key in ("runAsUser", "runAsGroup")]
        if ids[0] is not None:
            draft.user = ":".join(str(id_) for id_ in ids if id_ is not None)
        elif ids[1] is not None:
            draft.drop("runAsGroup is left out, since there is no runAsUser")
        for key in ("supplementalGroups", "fsGroup"):
            if self._security(key).value:
                draft.added_groups(key)
        seccomp = self._security("seccompProfile")
        if not seccomp:
            draft.assume("no system-call filter, unless the kubelet has seccompDefault")
        filters = {
            "Unconfined": UNCONFINED,
            "RuntimeDefault": DEFAULT_FILTER,
            "Localhost": seccomp["localhostProfile"].text or "Localhost",
        }
        kind = draft.take(seccomp["type"], lambda text: _one_of(text, filters))
        draft.seccomp = filters[kind or "Unconfined"]
        for key, what in (("hostNetwork", "network"), ("hostPID", "process namespace")):
            if draft.take(self._pod(key), values.switch):
                draft.refuse(f"the host's {what}")

    def _read_environment(self, draft: Draft) -> None:
        for source in self._own("envFrom").items:
            data = self._cluster.config(source["configMapRef"])
            if data is None:
                draft.drop(f"the variables from {source.path} are left out")
            draft.env |= {source["prefix"].text + k: v.text for k, v in (data or {}).items()}
        for entry in (item for node in self._env_lists()[::-1] for item in node.items):
            draft.env[entry["name"].text] = self._variable(entry, draft.env)

    def _variable(self, entry: Node, earlier: dict[str, str | None]) -> str | None:
        if not entry["valueFrom"]:
            return _expanded(entry["value"].text, earlier)
        reference = entry["valueFrom.configMapKeyRef"]
        node = (self._cluster.config(reference) or {}).get(reference["key"].text)
        return node.text if node else None

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        self.refuse(change, "pids", "ulimits")
        editor = Editor()
        self._write(editor, profile, change)
        return editor.edits()

    def _write(self, editor: Editor, profile: Profile, change: Change) -> None:
        if change.memory:
            self._write_limit(editor, "memory", values.size_text(change.memory, *self.units))
        if change.cpus:
            self._write_limit(editor, "cpu", str(values.plain_number(change.cpus)))
        if change.shm:
            self._write_shm(editor, profile, change.shm, change.memory or profile.memory)
        if change.writable_tmp:
            editor.remove(*(mount for path, (mount, _) in self._mounts().items() if path == "/tmp"))
            self._add_volume(editor, "tmp", "/tmp", {})
        self._write_security(editor, change)
        for name, value in change.env.items():
            self._write_variable(editor, name, value)

    def _write_limit(self, editor: Editor, resource: str, value: str) -> None:
        resources = self._resources()[0]
        editor.set(resources["limits"][resource], value)
        # Neither may a request exceed the limit, nor the limit the pod's.
        request, pod = resources["requests"][resource], self._pod(f"resources.limits.{resource}")
        if _amount(request) > values.quantity(value):
            editor.set(request, value)
        if 0 < _amount(pod) < values.quantity(value):
            editor.set(pod, value)

    def _write_shm(self, editor: Editor, profile: Profile, size: int, memory: int | None) -> None:
        pod = self._pod_memory(Draft(self.platform, profile.path), memory)
        if pod and size > max(pod, memory or 0):
            raise Inexpressible("Kubernetes caps /dev/shm at the pod's memory limit")
        scratch = {"medium": "Memory", "sizeLimit": values.size_text(size, *self.units)}
        mount, volume = self._mounts().get(SHM, (None, None))
        if mount is None:
            self._add_volume(editor, "dshm", SHM, scratch)
        elif volume is None:
            editor.append(
                self._pods[0]["volumes"], {"name": mount["name"].text, "emptyDir": scratch}
            )
        elif not volume.has("emptyDir"):
            editor.set(volume, {"name": volume["name"].text, "emptyDir": scratch})
        elif volume["emptyDir.medium"].text == "Memory":
            editor.set(volume["emptyDir.sizeLimit"], scratch["sizeLimit"])
        else:
            editor.set(volume["emptyDir"], scratch)

    def _new_name(self, name: str) -> str:
        while any(pod["volumes"].having("name", name) for pod in self._pods):
            name += "-2"
        return name

    def _add_volume(self, editor: Editor, name: str, path: str, scratch: dict[str, str]) -> None:
        name = self._new_name(name)
        editor.append(self._containers[0]["volumeMounts"], {"name": name, "mountPath": path})
        editor.append(self._pods[0]["volumes"], {"name": name, "emptyDir": scratch})

    def _security_context(self) -> Node:
        return self._containers[-1]["securityContext"]

    def _write_security(self, editor: Editor, change: Change) -> None:
        if not (change.cap_add or change.user or change.writable_root or change.default_filter):
            return
        context = self._security_context()
        for name in change.cap_add:
            editor.append(self._security("capabilities.add") or context["capabilities.add"], name)
        if change.user:
            self._write_user(editor, context, change.user)
        if change.writable_root and (read_only := self._security("readOnlyRootFilesystem")):
            editor.set(read_only, False)
        if change.default_filter:
            editor.set(context["seccompProfile"], {"type": "RuntimeDefault"})

    def _write_user(self, editor: Editor, context: Node, user: str) -> None:
        ids = user_ids(user)
        for key, id_ in zip(("runAsUser", "runAsGroup"), ids, strict=False):
            editor.set(context[key], id_)
        if ids[0] == 0 and self._security("runAsNonRoot"):
            editor.set(context["runAsNonRoot"], False)

    def _write_variable(self, editor: Editor, name: str, value: str | None) -> None:
        lists = self._env_lists()
        entries = [entry for node in lists for entry in node.having("name", name)[::-1]]
        if value is None:
            editor.remove(*entries)
            for source in self._own("envFrom").items:
                data = self._cluster.config(source["configMapRef"]) or {}
                editor.remove(*(v for k, v in data.items() if source["prefix"].text + k == name))
            return
        entry = {"name": name, "value": re.sub(r"\$(?=[$(])", "$$", value)}
        if entries:
            editor.set(entries[0], entry)
        else:
            editor.append(lists[0], entry)


def _expanded(text: str, variables: Mapping[str, str | None]) -> str:
    def expand(match: re.Match[str]) -> str:
        if not match[1]:
            return "$"
        value = variables.get(match[1], match[0])
        usable = value is not None and len(value) < 1000
        return concealed(match[1], value or "") if usable else values.unknown(f"${match[1]}")

    return _REFERENCE.sub(expand, text[:100_000])


def _allowed(term: Node) -> list[str]:
    """The architectures that a term of a node affinity names."""
    rules = term["matchExpressions"].having("operator", "In")
    named = (rule for rule in rules if rule["key"].text in ARCHITECTURE_LABELS)
    return [value.text for rule in named for value in rule["values"].items]


def user_ids(user: str) -> list[int]:
    if not re.fullmatch(r"\d+(:\d+)?", user):
        raise Inexpressible("Kubernetes takes a user's number, and not a name")
    return [int(part) for part in user.split(":")]


def _one_of(text: str, choices: dict[str, str]) -> str:
    return values.matching("|".join(choices), text, f"one of {', '.join(choices)}")[0]


def _amount(node: Node) -> Decimal:
    try:
        return values.quantity(node.text)
    except (ValueError, InputError):
        return Decimal(0)
