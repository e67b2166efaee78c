"""A job that a service runs on machines of its own, where a file can set little but variables."""

import re
from collections.abc import Iterator

from harness.profiles.draft import Draft
from harness.profiles.editor import Editor
from harness.profiles.job import Job
from harness.profiles.profile import Change, Edit, Inexpressible, Profile
from harness.profiles.python_source import RUNNING
from harness.profiles.titles import TITLES
from harness.profiles.tree import Node, first


class Managed(Job):
    # A mapping, or a list of names and values.
    variables: Node
    lists_variables = False

    def read_machine(self, draft: Draft) -> None:
        title = TITLES[self.platform]
        draft.host_shm(f"{title} sizes it, and documents no figure")
        draft.assume("no memory or CPU limit: the job has its machine to itself")
        draft.assume(f"ulimits and the system-call filter are Docker's: {title} documents none")

    def read_variables(self, draft: Draft) -> None:
        node = self.variables
        if isinstance(node.value, str) or node.has(RUNNING):
            draft.drop(f"the variables of {node.path} that are computed are left out")
        if isinstance(node.value, dict):
            draft.env |= {name: one.text for name, one in node.value.items() if name != RUNNING}
        elif isinstance(node.value, list):
            draft.env |= {at(one, "name").text: at(one, "value").text for one in node.items}

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        self.refuse(change, "shm", "pids", "ulimits", "cap_add", "user", "writable_tmp")
        if change.memory or change.cpus:
            raise Inexpressible(f"on {TITLES[self.platform]}, memory and CPUs follow the machine")
        if change.env and isinstance(self.variables.value, str):
            raise Inexpressible(f"{self.variables.path} is computed, and so cannot be edited")
        editor = Editor()
        if self.lists_variables:
            editor.set_variables(self.variables, "name", change.env)
        else:
            editor.set_in_mapping(self.variables, change.env)
        return editor.edits()


def at(owner: Node, path: str) -> Node:
    """In either spelling, camelCase or snake_case. All that is inside an unknown is unknown."""
    node = owner
    for key in path.split("."):
        if isinstance(node.value, str):
            return node
        snake = re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()
        keys = (snake, key) if node.document.syntax == "python" else (key, snake)
        found = first(*map(node.child, keys))
        node = found if found or not node.has(RUNNING) else node.child(RUNNING)
    return node


def holders(node: Node, *keys: str) -> Iterator[Node]:
    """The mappings that have one of these keys, whatever wraps them."""
    if node.has(*keys):
        yield node
    else:
        for child in node.children:
            yield from holders(child, *keys)
