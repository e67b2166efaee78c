"""What a script has set so far, as far as reading it can tell."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from harness.profiles.values import unknown, unknown_sources, unknown_variables
from harness.profiles.variables import Budget

_ALWAYS_SET = (
    *("0", "$", "?", "!", "-", "HOME", "USER", "LOGNAME", "PWD", "PATH", "HOSTNAME", "SHELL"),
    *("RANDOM", "SECONDS", "OSTYPE", "BASH_SOURCE", "BASH_VERSION"),
    # An image may set these, and what is added to them must not take their place.
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "LIBRARY_PATH", "CPATH"),
)
_ARGUMENT = re.compile(r"[0-9]+|[@*#]")
# Kept beside the variables, so that a branch treats them alike. No variable's name has a blank.
ULIMIT, FILE = "ulimit ", "file "
_MOST_NOTES = 20


@dataclass(frozen=True)
class Outside:
    """What a script gets from elsewhere, and passes on to the scripts that it starts."""

    # By --set. Each also stands in for a value that the script works out when it runs.
    supplied: Mapping[str, str] = field(default_factory=dict)
    # By the platform. One that is unknown is still known to be set.
    provided: Mapping[str, str] = field(default_factory=dict)
    budget: Budget = field(default_factory=Budget)


@dataclass(frozen=True)
class Command:
    line: int
    words: list[str]
    # Its whole environment, and the names that the command itself sets or unsets.
    env: Mapping[str, str] = field(default_factory=dict)
    assigned: tuple[str, ...] = ()
    # As typed, by the option of `ulimit` and its side: "nS", "nH".
    ulimits: Mapping[str, str] = field(default_factory=dict)
    # The text that it is fed, and the files that the script has written, by name.
    input: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    # What had to be assumed to expand its words, and for each of its variables.
    notes: tuple[str, ...] = ()
    env_notes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # False in a branch that is not taken, and in a function that nothing calls.
    is_reached: bool = True
    # Whether it is there for its output, as in `$(...)`.
    is_captured: bool = False

    @property
    def changes_folder(self) -> bool:
        return self.words[:1] in (["cd"], ["pushd"])


@dataclass(frozen=True)
class Variable:
    # None if it is not set. An array has any number.
    items: tuple[str, ...] | None = None
    is_exported: bool = False
    notes: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return " ".join(self.items or ())


Layer = dict[str, Variable]


class State:
    def __init__(self, outside: Outside, env: Mapping[str, str], arguments: list[str] | None):
        self.outside = outside
        self.spend = outside.budget.spend
        provided = unknown_variables(*_ALWAYS_SET) | dict(outside.provided)
        self._always_set = {f"${name}" for name in provided}
        first = {name: Variable((value,)) for name, value in provided.items()}
        first |= {name: Variable((value,), is_exported=True) for name, value in env.items()}
        first["@"] = Variable(None if arguments is None else tuple(arguments))
        self._layers = ChainMap(first)
        self._snapshot: Command | None = None
        # What has been assumed since the current command began, and the variables among that.
        self.notes: list[str] = []
        self.taken_for_unset: list[str] = []
        self._never_set: set[str] = set()
        self._required: set[str] = set()

    def variable(self, name: str) -> Variable:
        return self._layers.get(name, Variable())

    def get(self, name: str) -> tuple[str, ...] | None:
        variable = self.variable(name)
        items = variable.items
        if name.isdecimal() and name != "0":
            items = (self.variable("@").items or ())[int(name[:9]) - 1 :][:1] or None
        if name in self.outside.supplied and (items is None or "\0" in "".join(items)):
            self.notes.append(f"${name} is as --set gives it")
            return (self.outside.supplied[name],)
        self.notes += variable.notes
        if items is None:
            self._never_set.add(name)
        return items

    def put(self, name: str, variable: Variable) -> None:
        self.spend(sum(map(len, variable.items or ())) + len(variable.notes))
        self._layers[name] = variable
        self._snapshot = None

    def assign(self, name: str, items: Iterable[str] | None, exports: bool = False) -> None:
        is_exported = exports or self.variable(name).is_exported
        kept = None if items is None else tuple(items)
        self.put(name, Variable(kept, is_exported, _few(self.notes)))

    def without_unset(self, text: str) -> str:
        """As it is when the script has no argument, and no variable from outside."""
        for source in unknown_sources(text)[:_MOST_NOTES]:
            if (name := source[1:]) in self._never_set and self.may_be_unset(name):
                self.taken_for_unset.append(name)
                text = text.replace(unknown(source), "0" if name == "#" else "")
        return text

    def may_be_unset(self, name: str) -> bool:
        is_argument = bool(_ARGUMENT.fullmatch(name))
        given = self._required | set(filter(str.isdecimal, self.outside.supplied))
        if name in "@*#":
            return not any(map(_ARGUMENT.fullmatch, given))
        return name not in given and not (is_argument and name == "1" and "#" in given)

    def require(self, names: Iterable[str]) -> None:
        """The script gives up without them, so whoever starts it sets them."""
        self._required.update(names)

    def is_empty(self, text: str) -> bool | None:
        parts = text.split("\0")
        if any(parts[::2]) or not self._always_set.isdisjoint(parts[1::2]):
            return False
        return None if text else True

    @contextmanager
    def layer(self) -> Iterator[Layer]:
        """What is set within it is gone afterwards, unless it is merged."""
        self._layers = self._layers.new_child(changes := {})  # type: ignore[var-annotated]
        try:
            yield changes
        finally:
            self._layers = self._layers.parents
            self._snapshot = None if changes else self._snapshot

    def merge(self, taken: list[Layer], untaken: list[Layer], why: tuple[str, ...]) -> None:
        """After one of `taken` has run. `why` is what was assumed to rule the others out."""
        for name in dict.fromkeys(name for layer in (*taken, *untaken) for name in layer):
            before = self.variable(name)
            outcomes = [layer.get(name, before) for layer in taken]
            merged = _likeliest(name, before, outcomes)
            kept = (_keeps_default(name),) if why and merged is before and before.items else ()
            self.put(name, replace(merged, notes=_few([*merged.notes, *why, *kept])))

    def snapshot(self) -> Command:
        if self._snapshot is None:
            every = {name: one for name, one in self._layers.items() if one.items is not None}
            self.spend(4 * len(every))
            exported = {name: one for name, one in every.items() if one.is_exported}
            env = {name: "".join((one.items or ())[:1]) for name, one in exported.items()}
            notes = {name: one.notes for name, one in exported.items()}
            for name, value in self.outside.supplied.items():
                if "\0" in env.get(name, ""):
                    env[name], notes[name] = value, (f"${name} is as --set gives it",)
            ulimits, files = (
                {name[len(kind) :]: v.text for name, v in every.items() if name.startswith(kind)}
                for kind in (ULIMIT, FILE)
            )
            self._snapshot = Command(0, [], env, ulimits=ulimits, files=files, env_notes=notes)
        return self._snapshot


def _likeliest(name: str, before: Variable, outcomes: list[Variable]) -> Variable:
    """Of a variable that is set in a branch which may not run."""
    if all(one.items == outcomes[0].items for one in outcomes):
        return max(outcomes, key=lambda one: one.is_exported)
    changed = [one for one in outcomes if one.items != before.items]
    is_exported = any(one.is_exported for one in outcomes)
    label = name if " " in name else f"${name}"
    if before in outcomes and before.text and all(one.text[:1] == "\0" for one in changed):
        return replace(before, notes=(*before.notes, _keeps_default(name)))
    # Options that are only ever added to, or a single value for a variable that had none.
    longest = max(outcomes, key=lambda one: len(one.text))
    if all(f"{longest.text} ".startswith(f"{one.text} ") or not one.text for one in outcomes):
        return replace(longest, notes=(*longest.notes, f"the branch that sets {label} is taken"))
    return Variable(_shared(name, [one.items or () for one in outcomes]), is_exported)


def _shared(name: str, outcomes: list[tuple[str, ...]]) -> tuple[str, ...]:
    """The options that all start with, and an unknown rest."""
    is_array = any(len(items) > 1 for items in outcomes)
    rows = outcomes if is_array else [tuple("".join(items).split(" ")) for items in outcomes]
    shared: list[str] = []
    for words in zip(*rows, strict=False):
        if len(set(words)) > 1 or "\0" in words[0]:
            break
        shared.append(words[0])
    if any(word.count('"') % 2 or word.count("'") % 2 for word in shared):
        shared = []
    items = (*shared, unknown(f"${name}"))
    return items if is_array else (" ".join(items),)


def _keeps_default(name: str) -> str:
    return f"{name if ' ' in name else f'${name}'} keeps its default"


def _few(notes: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes[-200:]))[-_MOST_NOTES:]
