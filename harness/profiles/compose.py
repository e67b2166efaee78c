"""A service of a Compose file."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from harness.core.errors import InputError, unknown
from harness.inside.secrecy import shown
from harness.profiles import docker_edits, env_files, origins, start, values
from harness.profiles import docker_options as docker
from harness.profiles.draft import Draft
from harness.profiles.editor import Editor
from harness.profiles.files import read_text
from harness.profiles.job import Job
from harness.profiles.profile import ALL, ELSEWHERE, VOLUME, Change, Edit, Origin, Profile
from harness.profiles.tree import Node, first, load_yaml

T = TypeVar("T")

_DEFAULT_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
# The first that is there goes with any of those.
_OVERRIDES = [
    f"{stem}compose.override.{end}" for stem in ("", "docker-") for end in ("yml", "yaml")
]
_LIMITS = "deploy.resources.limits"
_DEVICES = "deploy.resources.reservations.devices"
_TWO_FORMS = {"memory": "mem_limit", "cpus": "cpus", "pids": "pids_limit"}
_LONGEST_EXTENDS = 20


def recognises(root: Node) -> bool:
    return root.has("services") and isinstance(root["services"].value, dict)


def jobs(root: Node, path: Path, supplied: Mapping[str, str]) -> list[Job]:
    project = _Project(root, path, supplied)
    names = dict.fromkeys(name for file in project.roots for name in file["services"].mapping)
    return [Service(project, name) for name in names]


class _Project:
    """The file, with those that Compose would read beside it."""

    def __init__(self, root: Node, path: Path, supplied: Mapping[str, str]) -> None:
        self.path, self.supplied = path, supplied
        self.expand = env_files.Interpolation({**os.environ, **supplied})
        dotenv = path.parent / ".env"
        self.dotenv = self.expand.dotenv(read_text(dotenv)) if dotenv.is_file() else {}
        self.expand.variables = {**self.dotenv, **os.environ, **supplied}
        root.document.expand = self.expand
        self.files = {root.document: path}
        self._loaded = {path: root}
        self.roots = [root, *map(self.load, self._override())]

    def _override(self) -> list[Path]:
        if self.path.name not in _DEFAULT_NAMES:
            return []
        return [file for name in _OVERRIDES if (file := self.path.with_name(name)).is_file()][:1]

    def load(self, file: Path) -> Node:
        if file not in self._loaded:
            try:
                roots = load_yaml(read_text(file)) or load_yaml("{}")
                roots[0].document.refuse_repeats()
            except InputError as error:
                raise InputError(f"{shown(file.name)}: {error.cause}", error.way_out) from None
            root = self._loaded[file] = roots[0]
            root.document.name, root.document.expand = str(file), self.expand
            self.files[root.document] = file
        return self._loaded[file]

    def origin(self, node: Node, mount: docker.Mount) -> Origin:
        """A path starts from the folder of the file that has it, which `extends` may change."""
        origin = mount.origin(self.files[node.document].parent)
        if origin != VOLUME or not mount.source:
            return origin
        external, driver, flags, device = (
            self._declared("volumes", mount.source, setting)
            for setting in ("external", "driver", "driver_opts.o", "driver_opts.device")
        )
        if external.lower() not in ("", "false") or driver not in ("", "local"):
            return ELSEWHERE
        if {"bind", "rbind"} & set(flags.split(",")):
            return origins.on_host(device, self.path.parent)
        return ELSEWHERE if device else VOLUME

    def config_origin(self, item: Node) -> Origin:
        name = start.text_at(item["source"] if item.has("source") else item)
        return origins.on_host(self._declared("configs", name, "file"), self.path.parent)

    def _declared(self, section: str, name: str, setting: str) -> str:
        """A setting of a top-level volume or config, from the last file that has it."""
        try:
            found = first(*(root[section].child(name)[setting] for root in reversed(self.roots)))
        except InputError:
            return start.UNKNOWN
        return start.text_at(found)

    def layers(self, root: Node, name: str, depth: int = 0) -> list[Node]:
        """The service, after those that it extends."""
        service = root["services"].child(name)
        if not (extends := service["extends"]):
            return [service]
        if depth > _LONGEST_EXTENDS:
            raise InputError(f"{extends.path} goes round in a circle", "Break the circle.")
        if isinstance(extends.value, dict):
            if extends["file"]:
                file = self.files[root.document].parent / extends["file"].text
                if not os.path.isfile(file):
                    raise InputError(f"{extends.path} names a file that is not here", "Add it.")
                root = self.load(file)
            extends = extends["service"]
        if extends.text not in root["services"].mapping:
            known = map(shown, root["services"].mapping)
            raise unknown("service to extend", shown(extends.text), known)
        return [*self.layers(root, extends.text, depth + 1), service]


class Service(Job):
    platform = "compose"

    def __init__(self, project: _Project, name: str) -> None:
        self.name = name
        self._project = project
        roots = [root for root in project.roots if name in root["services"].mapping]
        self._layers = [layer for root in roots for layer in project.layers(root, name)]
        self._own = roots[0]["services"].child(name)
        self.image = start.text_at(self._at("image"))

    def _all(self, path: str) -> list[Node]:
        """The values at that path which count, the one that wins last."""
        found: list[Node] = []
        for node in self._layers:
            for key in path.split("."):
                node = node.child(key)
                if node.tag in ("!reset", "!override"):
                    found.clear()
            found += [node] if node else []
        return found

    def _at(self, path: str) -> Node:
        """The value that wins, or the place for one."""
        if found := self._all(path):
            return found[-1]
        own, last = self._own[path], self._layers[-1][path]
        return last if own or last.written else own  # a later file has reset it

    def _items(self, path: str) -> list[Node]:
        return [item for node in self._all(path) for item in node.one_or_more]

    def _texts(self, path: str) -> list[str]:
        return [item.text for item in self._items(path)]

    def read(self, draft: Draft) -> None:
        self._project.expand.used.clear()
        self._read_limits(draft)
        self._read_security(draft)
        for node, mount in self._mounts():
            docker.apply_mount(draft, mount, self._project.origin(node, mount))
        for file, parser in self._env_files():
            env_files.apply(draft, file, parser)
        for name, value, _ in self._environment():
            draft.env[name] = self._project.supplied.get(name) if value is None else value
        draft.gpus = self._gpus(draft)
        for device in self._items("devices"):
            docker.apply_device(draft, (device["source"] if device.has("source") else device).text)
        self._read_start(draft)
        self._note_sources(draft)

    def _read_start(self, draft: Draft) -> None:
        draft.entrypoint = start.words_of(self._at("entrypoint"))
        # The engine takes an empty command for none, and runs the image's.
        draft.command = start.words_of(self._at("command")) or None
        draft.working_folder = start.text_at(self._at("working_dir"))
        draft.architecture = start.architecture_of(start.text_at(self._at("platform")))
        drivers = [self._at("runtime")]
        with suppress(InputError):
            drivers += [device["driver"] for device in self._items(_DEVICES)]
            for key, folder in (("configs", "/"), ("secrets", "/run/secrets")):
                for item in self._items(key):
                    name = first(item["target"], item["source"]) if item.has("source") else item
                    origin = self._project.config_origin(item) if key == "configs" else ELSEWHERE
                    draft.mount(posixpath.join(folder, name.text), origin, writable=False)
        docker.apply_vendor(draft, *map(start.text_at, drivers))

    def _read_limits(self, draft: Draft) -> None:
        draft.shm = draft.take(self._at("shm_size"), values.docker_size)
        draft.memory = self._either(draft, "memory", values.docker_size)
        draft.memory_and_swap(draft.take(self._at("memswap_limit"), values.docker_swap))
        draft.oom_killer = not draft.take(self._at("oom_kill_disable"), values.switch)
        draft.pids = self._either(draft, "pids", values.integer)
        draft.cpus = docker.cpu_limit(
            self._either(draft, "cpus", values.number),
            draft.take(self._at("cpu_quota"), values.integer),
            draft.take(self._at("cpu_period"), values.count),
            draft.take(self._at("cpuset"), docker.cpuset),
        )
        for name, node in self._ulimits().items():
            pair = (node["soft"], node["hard"]) if isinstance(node.value, dict) else (node, node)
            if not all(pair):
                raise InputError(f"{node.path} is incomplete", "Give a number, or soft and hard.")
            draft.ulimit(name, *(draft.take(side, values.bound) for side in pair))
        docker.note_open_files(draft, self._ulimits())

    def _ulimits(self) -> dict[str, Node]:
        return {
            name: node for layer in self._all("ulimits") for name, node in layer.mapping.items()
        }

    def _forms(self, limit: str) -> tuple[Node, Node]:
        return self._at(_TWO_FORMS[limit]), self._at(f"{_LIMITS}.{limit}")

    def _either(self, draft: Draft, limit: str, parser: Callable[[str], T]) -> T | None:
        forms = self._forms(limit)
        short, long = (draft.take(node, parser) for node in forms)
        if short and long and short != long:
            raise InputError(
                f"{forms[0].path} and {forms[1].path} differ", "Compose refuses that: keep one."
            )
        return short or long

    def _read_security(self, draft: Draft) -> None:
        draft.privileged = bool(draft.take(self._at("privileged"), values.switch))
        draft.read_only = bool(draft.take(self._at("read_only"), values.switch))
        draft.user = draft.take(self._at("user"), values.user)
        if self._at("group_add").value:
            draft.added_groups("`group_add`")
        draft.cap_add, draft.cap_drop = self._texts("cap_add"), self._texts("cap_drop")
        for option in self._texts("security_opt"):
            draft.seccomp = docker.seccomp_of(option) or draft.seccomp
        ipc, network, pid = (self._at(key).text for key in ("ipc", "network_mode", "pid"))
        docker.apply_namespaces(draft, ipc=ipc, network=network, pid=pid)
        for key in ("volumes_from", "sysctls", "secrets"):
            if self._at(key):
                draft.refuse(f"`{key}`")

    def _mounts(self) -> list[tuple[Node, docker.Mount]]:
        return [
            *((node, docker.tmpfs_mount(node.text)) for node in self._items("tmpfs")),
            *((node, _volume(node)) for node in self._items("volumes")),
        ]

    def _env_files(self) -> list[tuple[str, env_files.Parser]]:
        found: list[tuple[str, env_files.Parser]] = []
        for node in self._items("env_file"):
            long = isinstance(node.value, dict)
            folder = self._project.files[node.document].parent
            file = os.path.join(folder, (node["path"] if long else node).text)
            raw = long and node["format"].text == "raw"
            parser = env_files.literal if raw else self._project.expand.dotenv
            found.append((os.path.relpath(file, self._project.path.parent), parser))
        return found

    def _environment(self) -> list[tuple[str, str | None, Node]]:
        found: list[tuple[str, str | None, Node]] = []
        for layer in self._all("environment"):
            if isinstance(layer.value, dict):
                found += [(name, _setting(n), n) for name, n in layer.value.items()]
                continue
            for node in layer.items:
                name, equals, value = node.text.partition("=")
                found.append((name, value if equals else None, node))
        return found

    def _gpus(self, draft: Draft) -> int | Literal["all"]:
        if isinstance(self._at("gpus").value, str):
            return draft.take(self._at("gpus"), docker.gpu_count) or 0
        requests = self._items("gpus") + [
            device
            for device in self._items(_DEVICES)
            if device["driver"].text == "nvidia"
            or "gpu" in (item.text for item in device["capabilities"].items)
        ]
        if not requests:
            return docker.visible_gpus(draft) if self._at("runtime").text == "nvidia" else 0
        request = requests[-1]
        if request["count"]:
            return draft.take(request["count"], docker.gpu_count) or 0
        return sum(len(item.text.split(",")) for item in request["device_ids"].items) or ALL

    def _note_sources(self, draft: Draft) -> None:
        project = self._project
        for name in sorted(project.expand.used):
            if name in project.supplied:
                draft.assume(f"${shown(name)} is as --set gives it")
            elif name in os.environ or name in project.dotenv:
                source = "this environment" if name in os.environ else ".env"
                draft.assume(f"${shown(name)} is as in {source}")
            else:
                draft.assume(f"${shown(name)} is not set")
        for root in project.roots[1:]:
            draft.assume(f"{project.files[root.document].name} is merged in, as Compose does")
        if project.roots[0]["include"]:
            draft.drop("the services under `include` are left out: name their own file")

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        editor = Editor()
        if change.shm:
            editor.set(self._at("shm_size"), values.size_text(change.shm))
            editor.remove(*(n for n in self._all("ipc") if n.text not in docker_edits.OWN_IPC))
            editor.remove(*(node for node, mount in self._mounts() if mount.covers_shm))
        self._write_limits(editor, profile, change)
        self._write_security(editor, profile, change)
        in_files = []
        for name, value in change.env.items():
            self._write_variable(editor, name, value)
            for file, parser in self._env_files() if value is None else ():
                in_files += env_files.removals(profile.path, [file], parser, name)
        return editor.edits() + in_files

    def _write_limits(self, editor: Editor, profile: Profile, change: Change) -> None:
        if change.memory:
            self._write_either(editor, "memory", values.size_text(change.memory))
            if swap := self._at("memswap_limit"):
                editor.set(swap, docker_edits.swap_total(profile, change.memory))
        if change.pids:
            self._write_either(editor, "pids", change.pids)
        if change.cpus:
            self._write_either(editor, "cpus", str(values.plain_number(change.cpus)))
            editor.remove(*self._all("cpu_quota"), *self._all("cpu_period"))
            if change.cpus > (profile.cpus or 0):
                editor.remove(*self._all("cpuset"))
        for name, (soft, hard) in change.ulimits.items():
            node = self._ulimits().get(name, self._at("ulimits").child(name))
            editor.set(node, soft if soft == hard else {"soft": soft, "hard": hard})

    def _write_either(self, editor: Editor, limit: str, value: object) -> None:
        short, long = self._forms(limit)
        if short:
            editor.set(short, value)
        # Once there is a `limits` block, Compose wants the short form repeated in it.
        if long or self._at(_LIMITS):
            editor.set(long or self._at(_LIMITS)[limit], value)
        elif not short:
            editor.set(short, value)

    def _write_security(self, editor: Editor, profile: Profile, change: Change) -> None:
        for name in change.cap_add:
            editor.append(self._at("cap_add"), name)
        if change.user:
            editor.set(self._at("user"), change.user)
        if change.writable_tmp:
            tmpfs = self._at("tmpfs")
            editor.remove(*(node for node, mount in self._mounts() if mount.target == "/tmp"))
            if isinstance(tmpfs.value, str):
                editor.append(self._at("volumes"), "/tmp")
            else:
                editor.append(tmpfs, docker_edits.writable_tmp(profile))
        if change.writable_root and self._at("read_only"):
            editor.set(self._at("read_only"), False)
        if change.default_filter:
            editor.remove(*(n for n in self._items("security_opt") if docker.seccomp_of(n.text)))

    def _write_variable(self, editor: Editor, name: str, value: str | None) -> None:
        entries = [node for found, _, node in self._environment() if found == name]
        if value is None:
            editor.remove(*entries)
            return
        value = value.replace("$", "$$")
        environment = self._at("environment")
        if entries:
            listed = isinstance(entries[-1].key, int)
            editor.set(entries[-1], f"{name}={value}" if listed else value)
        elif isinstance(environment.value, list):
            editor.append(environment, f"{name}={value}")
        else:
            editor.set(environment.child(name), value)


def _setting(node: Node) -> str | None:
    """Compose reads a bare True or 1.10 as YAML, and passes on `true` or `1.1`."""
    if node.tag.endswith(":bool") and node.text.lower() in ("true", "false"):
        return node.text.lower()
    if node.tag.endswith(":float") and re.fullmatch(r"\d{1,5}\.\d{1,4}", node.text):
        return str(values.plain_number(float(node.text)))
    return node.text if node else None


def _volume(node: Node) -> docker.Mount:
    if isinstance(node.value, str):
        return docker.short_mount(node.text)
    return docker.Mount(
        node["target"].text,
        node["source"].text,
        node["type"].text,
        node["read_only"].text.lower() != "true",
        node["tmpfs.size"].text,
        noexec=node["type"].text == "tmpfs",
    )
