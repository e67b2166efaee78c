"""Writes an incident as a scenario of the user's, whose workload is their own command."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import InputError
from harness.core.sizes import write_size
from harness.core.words import published
from harness.diagnosis.faults import Fault
from harness.host import output
from harness.incidents.diagnoser import Diagnosed
from harness.inside.secrecy import WITHHELD, without_known
from harness.jobs.own_command import OwnCommand
from harness.jobs.profile_runner import Attempt
from harness.profiles.profile import HOST
from harness.runner.own_job import PATIENCE, OwnJob, cluster_env
from harness.scenario.catalogue import DECLARATION, LoadedScenario
from harness.scenario.declaration import check_id

_SYMPTOMS = {"crash": "Crash", "hang": "Hang", "wrong": "WrongResult"}
_SIZES = ("shm", "tmp", "memory", "swap")
_AS_THEY_ARE = (
    *("oom_killer", "pids", "cpus", "ulimits", "cap_add", "cap_drop", "deny_syscalls", "seccomp"),
    *("read_only", "gpus"),
)
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")
_OF_AN_ERROR = 80


class Kept(NamedTuple):
    folder: Path
    # The copies from which a secret was taken out.
    masked: list[str]

    def __str__(self) -> str:
        less = f" (less the secrets in {', '.join(self.masked)})" if self.masked else ""
        return f"{self.folder}{less}"


def check_room(name: str, parent: Path, known: list[LoadedScenario], command: OwnCommand) -> None:
    """Before the run, so that none is made in vain."""
    check_id(name, "--keep")
    if os.path.lexists(parent / name) or any(one.scenario.id == name for one in known):
        raise InputError(f"there is already a scenario or a folder {name}", "Choose another id.")
    if DECLARATION in command.files:
        raise InputError(f"a scenario has a {DECLARATION} of its own", "Rename the copied one.")


def keep(name: str, parent: Path, found: Diagnosed, command: OwnCommand) -> Kept:
    """Raises InputError for an incident that no scenario can hold."""
    folder = parent / name
    # With `--copy .` the copies hold the user's other scenarios, which would be declared twice.
    theirs = tuple(
        path[: -len(DECLARATION)]
        for path in command.files
        if path.endswith(f"/{DECLARATION}") and "from harness import" in command.files[path]
    )
    files = {path: text for path, text in command.files.items() if not path.startswith(theirs)}
    files = {path: without_known(text, command.secrets) for path, text in files.items()}
    masked = [path for path, text in files.items() if text != command.files[path]]
    # It comes last, so that a folder which was cut short declares nothing.
    files[DECLARATION] = declaration(name, folder, found, command)
    output.write_folder(
        folder, {path: text.encode(errors="surrogateescape") for path, text in files.items()}
    )
    return Kept(folder, masked)


def declaration(name: str, folder: Path, found: Diagnosed, command: OwnCommand) -> str:
    document = found.document
    if document.outcome not in _SYMPTOMS:
        raise InputError("a job that only ran out of time is no scenario", "Give it longer.")
    fault, symptom = document.findings[0], _SYMPTOMS[document.outcome]
    patience = f", patience={command.patience:g}" if command.patience != PATIENCE else ""
    was_oom_killed = symptom == "Crash" and found.attempt.record.lead.oom_kills
    sign = "evidence='oom-kill'" if was_oom_killed else repr(_pattern(fault))
    workload = {
        "command": _line(found.attempt, command),
        "nodes": command.nodes > 1 and command.nodes,
        "mounts": {one.target: one.source and _from(folder, one.source) for one in command.mounts},
        "steps": command.steps,
        "deadline": command.deadline,
    }
    arguments = {
        "id": repr(name),
        "title": repr(f"{fault.kind}: {(fault.error or fault.summary).partition('; ')[0]:.100}"),
        "mechanism": repr(fault.summary),
        "trigger": repr("confirmed"),
        "workload": _call("Workload", {key: one for key, one in workload.items() if one}),
        **_cases(found, command),
        "symptom": f"{symptom}({sign}{patience if symptom == 'Hang' else ''})",
    }
    names = ", ".join(sorted(["Conditions", "Scenario", "Workload", symptom]))
    lines = "".join(f"    {key}={value},\n" for key, value in arguments.items())
    return f"from harness import {names}\n\nscenario = Scenario(\n{lines})\n"


def _typed_env(command: OwnCommand) -> dict[str, str]:
    """A variable whose value came from the caller's may be secret."""
    return {name: one for name, one in command.env.items() if f"{name}={one}" in command.typed}


def _line(attempt: Attempt, command: OwnCommand) -> str:
    node = attempt.record.nodes[0].spec
    words = (*(node.entry.words if node.entry else ()), *node.command)
    if published(words) != words or any(without_known(w, command.secrets) != w for w in words):
        cause = "the job's command seems to hold a secret, which a scenario would keep"
        raise InputError(cause, "Give a --command without it.")
    line = command.line if command.line and not node.entry else shlex.join(words)
    folder = None if command.files or not node.tracing else node.tracing.folder
    return f"cd {shlex.quote(folder)} || exit; {line}" if folder else line


def _from(folder: Path, source: str) -> str:
    """What is in the project moves with it."""
    return os.path.relpath(source, folder) if Path(source).is_relative_to(Path.cwd()) else source


def _cases(found: Diagnosed, command: OwnCommand) -> dict[str, str]:
    """A fix that takes a setting away cannot be laid over the fault, and is left out."""
    faulty = _conditions(found.attempt, command)
    healthy = _conditions(found.cured, command) if found.cured else {}
    changed = {key: value for key, value in healthy.items() if faulty.get(key) != value}
    takes_away = faulty.keys() - healthy.keys() or faulty.get("env", {}).keys() - healthy.get(
        "env", {}
    )
    if not changed or takes_away or not changed.keys() <= faulty.keys() - {"env"}:
        return {"fault": _call("Conditions", faulty), "fixes": "{}"}
    fix = "-and-".join(f"other-{key.replace('_', '-')}" for key in changed)
    return {
        "control": _call("Conditions", healthy),
        "fault": _call("Conditions", {key: faulty[key] for key in changed}),
        "fixes": f"{{{fix!r}: {_call('Conditions', changed)}}}",
    }


def _conditions(attempt: Attempt, command: OwnCommand) -> dict[str, Any]:
    """What the profile asked for."""
    node = attempt.record.nodes[0].spec
    unasked = {*attempt.fitted.safety_caps, *["shm"] * (attempt.profile.shm == HOST)}
    limits = {key: one for key, one in attempt.fitted.limits.named().items() if key not in unasked}
    given = cluster_env(OwnJob(words=node.command, deadline=0, nodes=command.nodes), 0)
    own = {name: value for name, value in node.env.items() if given.get(name) != value}
    env = {**attempt.fitted.env, **own, **_typed_env(command)}
    return {
        **{key: write_size(limits[key]) for key in _SIZES if limits.get(key)},
        **{key: limits[key] for key in _AS_THEY_ARE if key in limits},
        **({"user": "{}:{}".format(*limits["user"])} if "user" in limits else {}),
        **({"env": env} if env else {}),
    }


def _pattern(fault: Fault) -> str:
    """Of the finding, whatever its line and its numbers, so that it outlasts other edits."""
    said = fault.error or ("" if fault.places else fault.summary.split("; ")[-1])
    said = said.partition(WITHHELD)[0][:_OF_AN_ERROR]
    parts = (re.sub(r"\\([ -])", r"\1", re.escape(part)) for part in _NUMBER.split(said))
    return f"^{fault.kind}: " + (said and ".*" + r"\w+".join(parts))


def _call(name: str, arguments: Mapping[str, Any]) -> str:
    lines = "".join(f"        {key}={value!r},\n" for key, value in arguments.items())
    return f"{name}(\n{lines}    )" if lines else f"{name}()"
