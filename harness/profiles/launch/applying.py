"""Puts what a launch command says into a profile, and a fix into that command."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.profiles import ulimits
from harness.profiles.draft import Draft
from harness.profiles.launch.counting import CannotTell, Counter
from harness.profiles.launch.following import Launch, follow
from harness.profiles.profile import Change, Edit
from harness.profiles.shell import Command, Outside
from harness.profiles.values import unknown

_ON_ONE_MACHINE = ("docker", "compose", "tao", "toml")


def of_container(words: Sequence[str], draft: Draft, fed: str | None = None) -> Launch:
    # Such words are for an entrypoint of the image's that is a shell.
    is_a_script = len(words) == 1 and len(words[0].split()) > 1
    shell = ["sh", "-c"] if is_a_script else ["sh"] if list(words[:1]) == ["-c"] else []
    command = Command(1, [*shell, *words], _known(draft.env), input=fed, files=draft.files)
    return follow(command, Outside(provided=draft.provided))


def _known(env: Mapping[str, str | None]) -> dict[str, str]:
    return {name: unknown(f"${name}") if value is None else value for name, value in env.items()}


@dataclass(frozen=True)
class SetByCommand:
    """What a command sets on its way, which no setting of the container's can change."""

    # Of each, whether the container sets it too.
    variables: Mapping[str, bool] = field(default_factory=dict)
    ulimits: Mapping[str, bool] = field(default_factory=dict)

    def split(self, change: Change) -> tuple[Change, list[Edit]]:
        """What is left for the container, and the edits to its command."""
        edits, env = [], dict(change.env)
        for name, value in change.env.items():
            if name in self.variables and value is None:
                edits.append(Edit(f"remove what sets `{name}` from the job's command"))
            elif name in self.variables:
                where = f"replace what sets `{name}` in the job's command"
                edits.append(Edit(where, f"{name}={shlex.quote(value or '')}", "sh"))
            if name in self.variables and not (value is None and self.variables[name]):
                del env[name]
        rest = dict(change.ulimits)
        for name in [name for name in rest if name in self.ulimits]:
            lines = "\n".join(ulimits.commands(name, *rest[name]))
            if not self.ulimits[name]:
                del rest[name]
            edits.append(Edit(f"replace the `ulimit` for {name} in the job's command", lines, "sh"))
        return replace(change, env=env, ulimits=rest), edits


def apply(launch: Launch, draft: Draft) -> SetByCommand:
    before = _known(draft.env)
    changed = {name: value for name, value in launch.env.items() if before.get(name) != value}
    gone = before.keys() - launch.env.keys()
    draft.env = {name: value for name, value in draft.env.items() if name not in gone} | changed
    for note in launch.notes:
        draft.assume(note)
    for note in launch.left_out:
        draft.drop(note)
    _count(launch, draft)
    names = {name: name in before for name in (*changed, *gone, *launch.assigned)}
    own = set(draft.ulimits)
    limits = {name: name in own for name in ulimits.apply(launch.ulimits, draft)}
    return SetByCommand(names, limits)


def _count(launch: Launch, draft: Draft) -> None:
    counter = Counter(launch, draft)
    draft.nodes = draft.nodes or counter.nodes()
    if not draft.nodes and draft.platform not in _ON_ONE_MACHINE:
        draft.assume("the number of nodes is not read: the file has no plain count of them")
    if draft.ranks or draft.has_untold_ranks:
        return
    try:
        each = counter.ranks()
    except CannotTell as why:
        draft.cannot_tell_ranks(str(why))
        return
    if each and draft.copies > 1:
        draft.assume(f"each of a node's {draft.copies} tasks starts {each} rank(s) of its own")
    if each or draft.copies > 1:
        draft.ranks = (each or 1) * draft.copies
    elif draft.slots:
        draft.ranks = draft.slots
    else:
        draft.assume("the number of ranks is not read: no launcher or count of tasks gives it")
