"""An Azure ML command job, alone or as a step of a pipeline or the trial of a sweep."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from harness.core.errors import InputError
from harness.core.sizes import GIB
from harness.profiles import docker_edits, docker_options, nodes, start, values
from harness.profiles.docker_edits import Rewrite
from harness.profiles.docker_options import Option
from harness.profiles.draft import Draft
from harness.profiles.editor import Editor
from harness.profiles.job import Job
from harness.profiles.profile import ELSEWHERE, Change, Edit, Origin, Profile
from harness.profiles.tree import Node
from harness.profiles.variables import concealed

_DEFAULT_SHM = 2 * GIB
_EXPRESSION = re.compile(r"\$\{\{([^{}]*)\}\}")
_LONGEST_ARGUMENTS = 20_000


def recognises(root: Node) -> bool:
    if root.has("command"):
        return root.has("$schema", "type", "environment", "compute", "resources", "code")
    return root.has("jobs", "trial") and root.has("$schema", "type")


def jobs(root: Node) -> list[Job]:
    return list(_commands(root, ""))


def _commands(job: Node, name: str) -> Iterator["CommandJob"]:
    if job["jobs"]:
        for key, step in job["jobs"].mapping.items():
            yield from _commands(step, f"{name}/{key}".lstrip("/"))
    elif job.has("command", "component"):
        yield CommandJob(job, name)
    elif job["trial"].has("command"):
        yield CommandJob(job["trial"], name)


def _size(text: str) -> int:
    values.matching(r".*[a-zA-Z]", text, "a number and b, k, m or g, such as 16g")
    return values.docker_size(text)


def _split(arguments: Node) -> list[str]:
    """shlex takes time by the square of a word's length."""
    if len(text := _resolved(arguments)) > _LONGEST_ARGUMENTS:
        cause = f"{arguments.path} is longer than {_LONGEST_ARGUMENTS} characters"
        raise InputError(cause, "Move its variables to environment_variables.")
    return shlex.split(text)


def _resolved(node: Node) -> str:
    """With the inputs that the job, or the pipeline around it, gives as plain values."""
    return _EXPRESSION.sub(lambda match: _input(node, match[1].strip()), node.text)


def _input(node: Node, reference: str) -> str:
    owner, name = node.parent, reference.removeprefix("parent.").removeprefix("inputs.")
    while owner is not None and not (owner.has("inputs") and owner["inputs"].has(name)):
        owner = owner.parent
    given = owner["inputs"].child(name) if owner and "inputs." in reference else None
    if given is None or not isinstance(given.value, str) or len(given.value) > 1000:
        return values.unknown("${{...}}")
    if passed := _EXPRESSION.fullmatch(given.value):
        return _input(owner, passed[1].strip()) if owner and owner.parent else start.UNKNOWN
    return start.UNKNOWN if "${{" in given.value else concealed(name, given.text)


class CommandJob(Job):
    platform = "azureml"

    def __init__(self, job: Node, name: str) -> None:
        self.name = name
        self.nodes = nodes.at(job, "resources.instance_count")
        self._job = job
        self.whole = job["distribution"] or None
        self._arguments = job["resources.docker_args"]
        try:
            self._words = [
                (word, item) for item in self._arguments.one_or_more for word in _split(item)
            ]
        except ValueError:
            raise InputError(f"{self._arguments.path} has an open quote", "Close it.") from None
        self._options = docker_options.parse([word for word, _ in self._words])

    def read(self, draft: Draft) -> None:
        job = self._job
        for word in self._options.rest[:1]:
            if draft.parse(f"the rest of {self._arguments.path}", word, lambda _: True):
                raise InputError(f"{self._arguments.path} holds more than options", "Correct it.")
        draft.shm = draft.take(job["resources.shm_size"], _size) or _DEFAULT_SHM
        if not job["resources.shm_size"] and not self._options.every("shm-size"):
            draft.assume("shm_size is 2 GiB, Azure ML's default")
        for name, node in job["environment_variables"].mapping.items():
            draft.env[name] = _resolved(node)
        docker_options.read(self._options, draft, _origin)
        if self._arguments:
            draft.assume("the job runs on Azure ML's own compute, where docker_args counts")
        if job["component"]:
            draft.assume("the step's component sets no limit or variable of its own")
        draft.assume("memory, CPUs and GPUs follow the VM's size, which is not read")
        if stated := _resolved(job["distribution.process_count_per_instance"]):
            draft.copies = nodes.fewest(stated) or 1
            draft.slots = nodes.fewest(stated)
            if not draft.slots:
                draft.cannot_tell_ranks("process_count_per_instance is not in the file")
        # Azure ML starts an agent of its own in the container, which hands the command to bash.
        draft.entrypoint = []
        draft.command = ["bash", "-c", _resolved(job["command"]) or start.UNKNOWN]

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        editor, options = Editor(), self._options
        if change.shm and not options.every("shm-size"):
            editor.set(self._job["resources.shm_size"], values.size_text(change.shm))
        in_arguments = {option.key for option in options.every("env")}
        for name, value in change.env.items():
            node = self._job["environment_variables"].child(name)
            if value is None:
                editor.remove(node)
            elif name not in in_arguments:
                editor.set(node, value)
        rest = replace(
            change,
            shm=change.shm if options.every("shm-size") else None,
            env={name: value for name, value in change.env.items() if name in in_arguments},
        )
        rewrite = docker_edits.rewrite(options, profile, rest)
        if change.shm and not rest.shm:
            rewrite.removed += docker_edits.shm_overrides(options)
        self._move_to_tree(rewrite, editor)
        return rewrite.edits(f"`{self._arguments.path}`") + editor.edits()

    def _move_to_tree(self, rewrite: Rewrite, editor: Editor) -> None:
        """Turns into YAML what is not an edit inside one string."""
        if isinstance(self._arguments.value, str):
            return
        for option in [*rewrite.removed, *rewrite.replaced]:
            items = self._items_of(option)
            if all(o is option or not items & self._items_of(o) for o in self._options.given):
                editor.remove(*items)
                rewrite.removed = [other for other in rewrite.removed if other is not option]
                rewrite.added += filter(None, [rewrite.replaced.pop(option, None)])
        added, rewrite.added = [shlex.join(words) for words in rewrite.added], []
        if self._arguments:
            for text in added:
                editor.append(self._arguments, text)
        elif added:
            editor.set(self._arguments, " ".join(added))

    def _items_of(self, option: Option) -> set[Node]:
        return {item for _, item in self._words[option.words]}


def _origin(mount: docker_options.Mount) -> Origin:
    """A bind is of the cluster's machine."""
    origin = mount.origin(None)
    return ELSEWHERE if origin.kind == "host" else origin
