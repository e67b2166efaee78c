"""A `docker run` line in a shell script."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError
from harness.profiles import docker_edits, docker_options, origins, shell, start
from harness.profiles.draft import Draft
from harness.profiles.job import MOST_JOBS, Job
from harness.profiles.launch import applying, following
from harness.profiles.launch.following import Launch
from harness.profiles.profile import ALL, SCRATCH, Change, Edit, Profile
from harness.profiles.shell import Command, Outside
from harness.profiles.tree import load_json

_CLIENT = re.compile(
    r"(?:.*/)?(docker|podman|nerdctl|nvidia-docker)(?:\.exe)?"
    r"|\0\$\w*(DOCKER|PODMAN|ENGINE|RUNTIME)\w*\0",
    re.IGNORECASE,
)
_CLIENT_OPTIONS = ("-H", "--host", "-c", "--context", "--config", "-l", "--log-level")
_IMAGE = re.compile(r"[A-Za-z0-9\0{%/.]")
_PODMAN_PIDS = 2048
_DEEPEST = 4


class _Call(NamedTuple):
    command: Command
    client: str
    verb: str
    arguments: list[str]


def jobs(commands: Sequence[Command], outside: Outside, place: str = "") -> list[Job]:
    """`place` names the script, where that is only a part of the file."""
    found: dict[tuple[int, str], DockerRun] = {}
    folder: Path | None = Path()
    for command in commands:
        folder = folder and origins.current_folder([command])
        for call in _calls(command, outside):
            if call.verb != "exec":
                key = call.command.line, "\n".join(call.arguments)
                found.setdefault(key, DockerRun(call, folder, outside, place))
            elif job := _entered(call, [*found.values()]):
                job.entered.append(call)
        if len(found) > MOST_JOBS:
            break
    return list(found.values())


def _entered(call: _Call, jobs: list["DockerRun"]) -> "DockerRun | None":
    """The container that a `docker exec` names."""
    with suppress(InputError):
        name = "".join(docker_options.parse(call.arguments).rest[:1])
        named = (job for job in reversed(jobs) if job.given_name == name)
        return next(named, jobs[0] if len(jobs) == 1 and "\0" in name else None)
    return None


def _calls(command: Command, outside: Outside, depth: int = 0) -> Iterator[_Call]:
    words = command.words
    if not words or words[0] in following.ONLY_MENTIONS:
        return
    for at, word in enumerate(words[:100]):
        if _CLIENT.fullmatch(word):
            at += 1
            while at < len(words) and (words[at].startswith("-") or words[at] == "container"):
                at += 2 if words[at] in _CLIENT_OPTIONS else 1
            if "".join(words[at : at + 1]) in ("run", "create", "exec"):
                yield _Call(command, word, words[at], words[at + 1 :])
                return
        script = following.inline_script(words[at:], command)
        if word == "ssh" and " " in words[-1]:
            script = words[-1], []
        if script and depth < _DEEPEST:
            for inner in shell.commands(script[0], outside, command.env, script[1]):
                notes, is_reached = (*command.notes, *inner.notes), command.is_reached
                moved = replace(inner, line=command.line, notes=notes, is_reached=is_reached)
                yield from _calls(moved, outside, depth + 1)
            return


def _listed(devices: str) -> int:
    return len(devices.split(","))


class DockerRun(Job):
    platform = "docker"

    def __init__(self, call: _Call, folder: Path | None, outside: Outside, place: str) -> None:
        self._call, self._folder, self._supplied = call, folder, outside.supplied
        self._provided = outside.provided
        self._place = f"line {call.command.line}" + (place and f" of {place}")
        self.entered: list[_Call] = []
        self.is_reached = call.command.is_reached
        self.given_name, self.image = self._name_and_image()
        name = self.given_name
        self.name = name if name and "\0" not in name else f"line-{call.command.line}"

    def _name_and_image(self) -> tuple[str, str]:
        with suppress(InputError):  # which `read` raises, if this is the job
            options = docker_options.parse(self._call.arguments)
            return options.text("name"), "".join(options.rest[:1])
        return "", ""

    def read(self, draft: Draft) -> None:
        self._options = options = docker_options.parse(self._call.arguments)
        is_open = options.unknown and not options.rest  # as after `docker run $OPTIONS "$@"`
        if not is_open and not _IMAGE.match("".join(options.rest[:1])):
            raise InputError(
                f"the `docker run` on {self._place} ends before its image",
                "End each line but the last in a backslash, with no blank or comment after it, "
                "and start each option with a plain -.",
            )
        docker_options.read(options, draft, lambda mount: mount.origin(self._folder))
        self._pass_on(options, self._call.command, draft)
        if self._call.client.endswith("nvidia-docker") and not draft.gpus:
            devices = self._call.command.env.get("NV_GPU", "")
            draft.gpus = draft.parse("the GPUs", devices, _listed) or 0 if devices else ALL
            draft.gpu_vendor = "nvidia"
        self._read_start(draft)
        if self._call.client.endswith("podman"):
            self._read_podmans_defaults(draft)
        else:
            docker_options.note_open_files(draft, (o.key for o in options.every("ulimit")))
        for note in self._call.command.notes:
            draft.assume(note)
        if not self.is_reached:
            draft.assume(f"the script is given what it needs to get to {self._place}")
        if "SLURM_JOB_ID" in self._provided:
            draft.assume("Slurm's limits do not reach a container that Docker starts")

    def _pass_on(self, options: docker_options.Options, command: Command, draft: Draft) -> None:
        """The variables that `-e NAME` takes from the script."""
        known = {**self._supplied, **command.env}
        for name in (option.value for option in options.every("env") if option.value in known):
            draft.env[name] = known[name]
            for note in command.env_notes.get(name, ()):
                draft.assume(note)
        if options.text("runtime") == "nvidia" and not options.every("gpus"):
            draft.gpus = docker_options.visible_gpus(draft)

    def launch(self, draft: Draft) -> Launch:
        """A container that only waits is there for a `docker exec`."""
        words = [*(draft.entrypoint or ()), *(draft.command or ())]
        own = applying.of_container(words, draft, self._call.command.input)
        found = []
        for call in self.entered:
            options = docker_options.parse(call.arguments)
            inner = Draft(self.platform, draft.path, env=dict(draft.env))
            inner.env |= dict(o.value.split("=", 1) for o in options.every("env") if "=" in o.value)
            self._pass_on(options, call.command, inner)
            launch = applying.of_container(options.rest[1:], inner, call.command.input)
            note = f"the job is the `docker exec` on line {call.command.line}"
            if launch.is_work or launch.runs_a_script:
                found.append(replace(launch, notes=(note, *call.command.notes, *launch.notes)))
        return own if own.is_work or not found else following.heaviest(found)

    def _read_start(self, draft: Draft) -> None:
        draft.command = self._options.rest[1:] or None
        if self._options.every("entrypoint"):
            program = self._options.text("entrypoint")
            draft.entrypoint = [program] if program else []  # one word, which Docker never splits
            draft.command = draft.command or []
            if self._call.client.endswith("podman") and program.startswith("["):
                with suppress(InputError):
                    draft.entrypoint = start.words_of(load_json(program))

    def _read_podmans_defaults(self, draft: Draft) -> None:
        options = self._options
        draft.assume("Docker's capabilities and system-call filter stand in for Podman's")
        # Podman's tmpfs holds programs unless it is told otherwise.
        draft.tmp_noexec &= any("noexec" in option.value for option in options.every("tmpfs"))
        if not options.every("pids-limit"):
            draft.pids = _PODMAN_PIDS
            draft.assume(f"the limit on processes is {_PODMAN_PIDS}, Podman's default")
        if draft.read_only and options.text("read-only-tmpfs") != "false":
            draft.mount("/tmp", SCRATCH)
            draft.assume("Podman keeps /tmp writable under --read-only")
        if (draft.user or "")[:1].isdecimal() and options.text("passwd") != "false":
            draft.stand_ins["USER"] = ("trainer", "Podman would give the user a name")

    def write(self, profile: Profile, change: Change) -> list[Edit]:
        rewrite = docker_edits.rewrite(self._options, profile, change)
        return rewrite.edits(f"the `docker run` on {self._place}", ", before the image")
