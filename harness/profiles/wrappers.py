"""Objects that hold a container with no pod around it: Argo's and Tekton's, and a Ray pod."""

import re
from collections.abc import Iterator
from contextlib import suppress

from harness.core.errors import InputError
from harness.profiles import start, values
from harness.profiles.draft import SHM, Draft
from harness.profiles.launch import applying
from harness.profiles.launch.following import Launch
from harness.profiles.pods import Cluster, Container
from harness.profiles.tree import Node, first, load_yaml
from harness.profiles.variables import concealed

_ARGO_PARAMETER = re.compile(r"\{\{ *(?:workflow|inputs)\.parameters\.([\w-]+) *\}\}")
_TEKTON_PARAMETER = re.compile(r"\$\((?:inputs\.)?params\.([\w-]+)\)")


def is_a_workflow(item: Node) -> bool:
    return item["apiVersion"].text.startswith(("argoproj.io/", "tekton.dev/"))


def fill_in_parameters(item: Node) -> None:
    """With the value that the file gives each, where it gives just one."""
    given: dict[str, set[str]] = {}
    for entry in _parameters(item):
        value = first(entry["value"], entry["default"]).value
        if isinstance(value, str) and not re.search(r"\{\{|\$\(", value):
            given.setdefault(entry["name"].text, set()).add(value)
    outer = item.document.expand

    def value_of(match: re.Match[str]) -> str:
        supplied, found = outer(f"${{{match[1]}}}"), given.get(match[1], set())
        if supplied != f"${{{match[1]}}}":
            return supplied
        if len(found) != 1:
            return values.unknown(f"the parameter {match[1]}")
        item.document.notes.append("each parameter has the value that the file gives it")
        return concealed(match[1], min(found)[:1000])

    pattern = _TEKTON_PARAMETER if "tekton" in item["apiVersion"].text else _ARGO_PARAMETER
    item.document.expand = lambda text: pattern.sub(value_of, outer(text))


def _parameters(node: Node) -> Iterator[Node]:
    if node.key in ("parameters", "params") and isinstance(node.value, list):
        yield from (entry for entry in node.items if entry.has("name"))
    else:
        for child in node.children:
            yield from _parameters(child)


def _embedded(node: Node) -> list[Node]:
    """YAML that is written in a string."""
    roots = load_yaml(values.as_placeholders(node.text)) if node else []
    for root in roots:
        root.document.name, root.document.notes = f"`{node.path}`", node.document.notes
    return roots


def manifests(node: Node) -> Iterator[Node]:
    """The objects that an Argo workflow creates."""
    if node.key == "resource" and node.has("manifest"):
        with suppress(InputError):
            yield from _embedded(node["manifest"])
    else:
        for child in node.children:
            yield from manifests(child)


def steps(node: Node, cluster: Cluster) -> Iterator[tuple[str, Container]]:
    if node.has("templates"):
        for template in node["templates"].items:
            if step := first(template["container"], template["script"]):
                yield template["name"].text, _argo_step(step, template, node, cluster)
    elif node.has("steps"):
        for step in node["steps"].items:
            shared = filter(None, [node["stepTemplate"]])
            yield step["name"].text, Step([node], [step, *shared], cluster)
    else:
        for child in node.children:
            yield from steps(child, cluster)


def _argo_step(step: Node, template: Node, workflow: Node, cluster: Cluster) -> "Step":
    patches, is_unread = [], False
    for owner in (template, workflow):
        try:
            patches += _embedded(owner["podSpecPatch"])
        except InputError:
            is_unread = True
    is_unread |= not all(isinstance(patch.value, dict) for patch in patches)
    patches = [] if is_unread else patches
    mains = [main for patch in patches for main in patch["containers"].having("name", "main")]
    job = Step([*patches, template, workflow], [*mains, step], cluster)
    job.has_unread_patch = is_unread
    return job


class Step(Container):
    has_unread_patch = False

    def _resources(self) -> list[Node]:
        return [first(one["resources"], one["computeResources"]) for one in self._containers]

    def read(self, draft: Draft) -> None:
        super().read(draft)
        if self.has_unread_patch:
            draft.cannot_tell("what podSpecPatch changes", "it is a template")
        script = first(self._own("source"), self._own("script")).text
        program = script.partition("\n")[0] if script.startswith("#!") else ""
        if script:  # which is put in a file, and that file's name after the command
            is_shell = (program or " ".join((draft.entrypoint or ["sh"])[:1])).endswith("sh")
            draft.entrypoint = []
            draft.command = ["bash", "-c", script] if is_shell else [start.UNKNOWN]


class RayContainer(Container):
    """KubeRay mounts a /dev/shm of its own, and the job is sent to the cluster once that runs."""

    job_spec: Node
    has_plasma_directory = False

    def read(self, draft: Draft) -> None:
        super().read(draft)
        if SHM not in self._mounts() and not self.has_plasma_directory:
            node = first(self._limit("memory"), self._resources()[0]["requests.memory"])
            if size := draft.take(node, values.whole_quantity):
                draft.shm = size
                draft.assume("KubeRay makes /dev/shm as large as the memory limit, or request")
            else:
                draft.host_shm("KubeRay mounts one that grows with the container's memory")
        with suppress(InputError):
            for root in _embedded(self.job_spec["runtimeEnvYAML"]):
                draft.env |= {name: one.text for name, one in root["env_vars"].mapping.items()}
        if line := self.job_spec["entrypoint"].text:
            draft.entrypoint, draft.command = [], ["bash", "-c", line]

    def launch(self, draft: Draft) -> Launch:
        """Ray starts the ranks itself."""
        return applying.of_container([], draft)
