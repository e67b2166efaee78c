"""Edits to a tree, as text for a person to paste."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from harness.profiles.profile import Edit
from harness.profiles.tree import Document, Node


class Editor:
    """Gathers all that goes into one place, so that no two edits add the same key."""

    def __init__(self) -> None:
        self._removed: list[Node] = []
        self._replaced: dict[Node, Any] = {}
        self._added: dict[Node, Any] = {}

    def set(self, node: Node, value: Any) -> None:
        if node.written:
            self._replaced[node] = value
        else:
            assert node.parent is not None
            self._contents(node.parent, {})[node.key] = value

    def append(self, node: Node, item: Any) -> None:
        self._contents(node, []).append(item)

    def remove(self, *nodes: Node) -> None:
        self._removed += [node for node in nodes if node.written and node not in self._removed]

    def set_entry(self, entries: Node, key: str, entry: dict[str, Any]) -> None:
        """In a list of mappings, each known by its value for `key`."""
        if found := entries.having(key, entry[key]):
            self.set(found[-1], entry)
        else:
            self.append(entries, entry)

    def set_variables(self, entries: Node, key: str, variables: Mapping[str, str | None]) -> None:
        for name, value in variables.items():
            if value is None:
                self.remove(*entries.having(key, name))
            else:
                self.set_entry(entries, key, {key: name, "value": value})

    def set_in_mapping(self, mapping: Node, variables: Mapping[str, str | None]) -> None:
        for name, value in variables.items():
            if value is None:
                self.remove(mapping.child(name))
            else:
                self.set(mapping.child(name), value)

    def withdraw(self, node: Node) -> dict[str, Any]:
        """What was added to a mapping that is not in the file yet."""
        contents: dict[str, Any] = self._added.pop(node, {})
        return contents

    def _contents(self, node: Node, empty: Any) -> Any:
        """The new contents of a mapping or list, which is made if it is not there."""
        if node:
            return self._added.setdefault(node, empty)
        if node.written:
            return self._replaced.setdefault(node, empty)
        assert node.parent is not None
        return self._contents(node.parent, {}).setdefault(node.key, empty)

    def edits(self) -> list[Edit]:
        replaced = [
            _edit("replace", node, [value] if isinstance(node.key, int) else {node.key: value})
            for node, value in self._replaced.items()
        ]
        added = [_edit("add to", node, value) for node, value in self._added.items()]
        # Last, and from the end of each list, so that no edit moves what a later one names.
        removed = sorted(self._without_husks(), key=lambda n: isinstance(n.key, int) and -n.key)
        return [*replaced, *added, *(_edit("remove", node, None) for node in removed)]

    def _without_husks(self) -> list[Node]:
        """A YAML key left with nothing under it is null, which Compose refuses. It goes too."""
        removed: dict[Node, None] = {}
        for node in self._removed:
            parent = node.parent
            assert parent is not None
            siblings = parent.items if isinstance(node.key, int) else parent.mapping.values()
            emptied = parent not in self._added and all(n in self._removed for n in siblings)
            whole = emptied and node.document.syntax == "yaml" and parent.parent is not None
            removed[parent if whole else node] = None
        return list(removed)


def _edit(verb: str, node: Node, contents: Any) -> Edit:
    syntax, name = node.document.syntax, node.document.name
    place = f"`{node.path}`" if node.path else "the top level"
    text = "" if contents is None else _WRITERS[syntax](_spelt(contents, node.document))
    if syntax == "python" and verb == "add to" and not node.path:
        place = "the arguments"
        text = ",\n".join(f"{key}={json.dumps(value)}" for key, value in contents.items())
    return Edit(f"{verb} {place}" + (f" in {name}" if name else ""), text, syntax)


def _spelt(contents: Any, document: Document) -> Any:
    if isinstance(contents, dict):
        return {document.spelling(key): _spelt(one, document) for key, one in contents.items()}
    return [_spelt(one, document) for one in contents] if isinstance(contents, list) else contents


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Also quotes what only other readers take for a number or a switch: 1e3, 0:0, y."""
        doubtful = re.fullmatch(r"[-+.\d:_eExo]*|[yYnN]|.*\n.*", data, re.DOTALL)
        plain = self.resolve(yaml.ScalarNode, data, (True, False)) == self.DEFAULT_SCALAR_TAG  # type: ignore[no-untyped-call]
        style = '"' if doubtful or not plain else None
        return self.represent_scalar(self.DEFAULT_SCALAR_TAG, data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _yaml(contents: Any) -> str:
    return yaml.dump(contents, Dumper=_Dumper, sort_keys=False, width=1000).rstrip("\n")


def _json(contents: Any) -> str:
    if isinstance(contents, list):
        return ",\n".join(map(json.dumps, contents))
    return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in contents.items())


def _toml(contents: dict[str, Any]) -> str:
    return "\n".join(_toml_pair(key, value) for key, value in contents.items())


def _toml_pair(key: str, value: Any) -> str:
    name = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key)
    if isinstance(value, dict):
        return f"{name} = {{ {', '.join(_toml_pair(*pair) for pair in value.items())} }}"
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"


_WRITERS = {"yaml": _yaml, "json": _json, "python": _json, "toml": _toml}
