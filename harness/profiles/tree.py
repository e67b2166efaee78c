"""YAML, JSON and TOML as one tree, in which every value knows where it is written.

Scalars stay text until a platform says what they are, so YAML 1.1 cannot turn the user `10:10`
into 610, nor the value `no` into False.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from harness.core.errors import InputError
from harness.inside.secrecy import shown
from harness.profiles.files import DEEPEST_NESTING, too_deep
from harness.profiles.invisible import INVISIBLE, name_of
from harness.profiles.values import unknown

MOST_VALUES = 200_000
# A long text counts as many values, since each alias of it is read in full.
_CHARACTERS_A_VALUE = 16
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(eq=False)
class Document:
    syntax: str
    # Names the document or file in an edit, where there are several.
    name: str = ""
    expand: Callable[[str], str] = str
    # Where it starts, if it is a part of a Python file.
    line: int = 0
    # Whether a key is written Memory where it is looked up as memory, as in CloudFormation.
    capitalises: bool = False
    # The keys that are written twice, of which the last counts, and what reading it assumes.
    repeats: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def spelling(self, key: str) -> str:
        return key[:1].upper() + key[1:] if self.capitalises else key

    def refuse_repeats(self) -> None:
        """Only kubectl takes them."""
        if self.repeats:
            raise _twice(self.repeats[0])


@dataclass(eq=False, repr=False)
class Node:
    document: Document
    parent: "Node | None" = None
    key: str | int = ""
    value: "str | list[Node] | dict[str, Node] | None" = None
    # False for a key that was looked up and is not there.
    written: bool = True
    tag: str = ""
    _absent: dict[str, "Node"] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, path: str) -> "Node":
        """The value at `a.b.c`, which is false where there is none."""
        node = self
        for key in path.split("."):
            node = node.child(key)
        return node

    def child(self, key: str) -> "Node":
        if (key := self.document.spelling(key)) in self.mapping:
            return self.mapping[key]
        return self._absent.setdefault(key, Node(self.document, self, key, written=False))

    def has(self, *keys: str) -> bool:
        spellings = map(self.document.spelling, keys)
        return isinstance(self.value, dict) and any(key in self.value for key in spellings)

    @property
    def mapping(self) -> dict[str, "Node"]:
        if self.value is None or isinstance(self.value, dict):
            return self.value or {}
        raise self._wrong("a mapping")

    @property
    def items(self) -> list["Node"]:
        if self.value is None or isinstance(self.value, list):
            return [item for item in self.value or () if item]
        raise self._wrong("a list")

    @property
    def children(self) -> list["Node"]:
        if isinstance(self.value, dict):
            return [*self.value.values()]
        return self.items if isinstance(self.value, list) else []

    @property
    def one_or_more(self) -> list["Node"]:
        return [self] if isinstance(self.value, str) else self.items

    @property
    def text(self) -> str:
        if self.value is None or isinstance(self.value, str):
            return self.document.expand(self.value or "")
        raise self._wrong("a single value")

    def having(self, key: str, text: str) -> list["Node"]:
        return [item for item in self.items if item[key].text == text]

    @property
    def path(self) -> str:
        if self.parent is None:
            return ""
        if isinstance(self.key, str):
            return f"{self.parent.path}.{shown(self.key)}".removeprefix(".")
        name = self._name()
        short = name and len(self.parent.value or ()) < 200
        unique = short and [item._name() for item in self.parent.items].count(name) == 1
        return f"{self.parent.path}[{name if unique else self.key}]"

    def _name(self) -> str:
        """What a person calls this item of a list."""
        value = self.value
        if isinstance(value, dict):
            keys = [key for key in ("name", "variable", "type") if key in value]
            value = value[keys[0]].value if keys else None
        match = re.match(r"[A-Za-z_/][\w./-]*(?=$|[=:])", value) if isinstance(value, str) else None
        return match[0] if match and shown(match[0]) == match[0] else ""

    def _wrong(self, kind: str) -> InputError:
        if isinstance(self.value, str) and "\0" in self.value:
            return unrendered()
        return InputError(f"{self.path or 'the document'} is not {kind}", "Correct it.")


def first(*nodes: Node) -> Node:
    """The first that has a value, or else the first."""
    return next(filter(None, nodes), nodes[0])


def unrendered() -> InputError:
    return InputError(
        "it is a template", "Render it first: `helm template CHART | ddp-harness profile -`."
    )


def load_yaml(text: str) -> list[Node]:
    try:
        _check_size(yaml.parse(text, _Loader))
        composed = list(yaml.compose_all(text, _Loader))
    except yaml.YAMLError as error:
        if re.search(r"(?<!\$)\{\{|\{%", text):
            raise unrendered() from None
        # The library's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"it is not valid YAML{place}", "Correct it.") from None
    roots = (_from_yaml(node, Node(Document("yaml")), {}) for node in composed)
    return list(filter(None, roots))


def _check_size(events: Iterable[yaml.Event]) -> None:
    """Measures the tree as if aliases were written out, before anything recurses."""
    total = 0
    # For each anchor: its number of values, and its levels.
    anchors: dict[str | None, tuple[int, int]] = {}
    open_collections: list[tuple[str | None, int]] = []
    deepest = [0]
    for event in events:
        size, levels = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            deepest.append(0)
            anchors[event.anchor] = (MOST_VALUES, 0)  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            levels = deepest.pop() + 1
            anchors[anchor] = (total - before, levels)
        elif isinstance(event, yaml.ScalarEvent):
            size += len(event.value) // _CHARACTERS_A_VALUE
            anchors[event.anchor] = (size, 0)
        elif isinstance(event, yaml.AliasEvent):
            size, levels = anchors.get(event.anchor, (1, 0))
        total += size
        deepest[-1] = max(deepest[-1], levels)
        if len(open_collections) + levels > DEEPEST_NESTING:
            raise too_deep()
        if total > MOST_VALUES:
            raise InputError(
                f"it holds more than {MOST_VALUES} values, aliases included",
                "Save the training job in a file of its own.",
            )


def _from_yaml(source: yaml.Node, node: Node, seen: dict[int, Node]) -> Node:
    if id(source) in seen:
        return seen[id(source)]
    node.tag = source.tag
    if source.tag == "!reset":  # Compose's way to take a value out
        return node
    if isinstance(source, yaml.ScalarNode):
        # Pasted from a page, it is meant as a blank. Within quotes it may be meant as it is.
        text = source.value if source.style in ("'", '"') else source.value.replace("\xa0", " ")
        node.value = None if source.tag == _NULL else text
    elif isinstance(source, yaml.SequenceNode):
        children = enumerate(source.value)
        node.value = [_from_yaml(v, Node(node.document, node, i), seen) for i, v in children]
    elif any(not isinstance(key, yaml.ScalarNode) for key, _ in source.value):
        node.value = unknown("a template")  # {{ .Values.x }} is a mapping keyed by a mapping
    else:
        node.value = _yaml_mapping(source, node, seen)
    if not isinstance(source, yaml.ScalarNode):
        seen[id(source)] = node
    return node


def _yaml_mapping(source: yaml.Node, node: Node, seen: dict[int, Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in source.value:
        child = _from_yaml(value, Node(node.document, node, key.value), seen)
        if key.tag == _MERGE:
            for base in child.items if isinstance(child.value, list) else [child]:
                merged = base.mapping | merged
        else:
            line = key.start_mark.line + 1
            if odd := INVISIBLE.search(key.value):
                cause = f"a key on line {line} has {name_of(odd[0])}"
                raise InputError(cause, "Take it out, or type a plain space.")
            if key.value in own and len(node.document.repeats) < 5:
                node.document.repeats.append(f"{child.path} (line {line})")
            own[key.value] = child
    return merged | own


def load_json(text: str) -> Node:
    try:
        plain = json.loads(text, object_pairs_hook=_unique, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"it is not valid JSON at {place}", f"{error.msg}.") from None
    except RecursionError:
        raise too_deep() from None
    return from_plain(plain, Node(Document("json")))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise _twice(shown(key))
        found[key] = value
    return found


def _twice(what: str) -> InputError:
    return InputError(f"{what} is written twice", "Keep the one that you mean.")


def from_plain(plain: Any, node: Node, depth: int = 0) -> Node:
    def children(pairs: Iterable[tuple[Any, Any]]) -> Iterator[Node]:
        return (from_plain(v, Node(node.document, node, key), depth + 1) for key, v in pairs)

    if depth > DEEPEST_NESTING:
        raise too_deep()
    if isinstance(plain, dict):
        node.value = dict(zip(plain, children(plain.items()), strict=True))
    elif isinstance(plain, list):
        node.value = list(children(enumerate(plain)))
    elif plain is not None:
        node.value = str(plain).lower() if isinstance(plain, bool) else str(plain)
    return node
