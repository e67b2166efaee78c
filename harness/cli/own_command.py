"""The options with which the user gives a job of their own."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.helping import OWN_JOB
from harness.core.errors import InputError
from harness.core.network import MOST_NODES
from harness.core.words import shown_setting
from harness.host.copies import read_copies
from harness.inside.secrecy import secrets_in
from harness.jobs import secrets
from harness.jobs.own_command import OwnCommand, shown_line
from harness.jobs.volumes import source_of, volumes_of
from harness.profiles.profile import NO_PROFILE, Profile
from harness.runner.own_job import PATIENCE

TIMEOUT = 600
# More would seldom show more, and each takes its memory.
_USUAL_NODES = 2

Command = Annotated[
    str | None,
    typer.Option(
        "--command",
        metavar="CMD",
        help="Your job, run by the target's sh.",
        rich_help_panel=OWN_JOB,
    ),
]
Job = Annotated[
    bool,
    typer.Option(
        "--job",
        help="Run the job file's command, in its folder, with its volumes.",
        rich_help_panel=OWN_JOB,
    ),
]
Copies = Annotated[
    list[Path] | None,
    typer.Option(
        "--copy",
        metavar="PATH",
        help="Copy this file or small folder in, and run the command beside it. Repeatable.",
        rich_help_panel=OWN_JOB,
    ),
]
Mounts = Annotated[
    list[str] | None,
    typer.Option(
        "--mount",
        metavar="SRC:DST",
        help="Show the job a folder. It is not written. Repeatable.",
        rich_help_panel=OWN_JOB,
    ),
]
Variables = Annotated[
    list[str] | None,
    typer.Option(
        "--env",
        metavar="NAME[=VALUE]",
        help="Give the job a variable or a secret. Repeatable.",
        rich_help_panel=OWN_JOB,
    ),
]
Nodes = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=MOST_NODES,
        metavar="N",
        help="Spread the job over this many nodes.",
        rich_help_panel=OWN_JOB,
    ),
]
Steps = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="End the job, as a success, after N optimizer steps.",
        rich_help_panel=OWN_JOB,
    ),
]
CommandTimeout = Annotated[
    int,
    typer.Option(
        min=1,
        max=86400,
        metavar="SECONDS",
        help="The longest that the job may run.",
        rich_help_panel=OWN_JOB,
    ),
]
Patience = Annotated[
    int,
    typer.Option(
        min=1,
        max=86400,
        metavar="SECONDS",
        help="How long the job may stand still before that is a hang. "
        "DDP_HARNESS_TIMEOUT_SCALE multiplies it.",
        rich_help_panel=OWN_JOB,
    ),
]


@dataclass(frozen=True)
class JobOptions:
    command: str | None
    job: bool
    copy: Sequence[Path] | None
    mount: Sequence[str] | None
    env: Sequence[str] | None
    nodes: int | None
    steps: int | None
    command_timeout: int
    patience: int

    @property
    def has_command(self) -> bool:
        return self.job or self.command is not None

    @property
    def inputs(self) -> list[Path | str]:
        """The files and folders that these options name."""
        return [*(self.copy or ()), *map(source_of, self.mount or ())]

    def check(self, profile: Path | None, *, is_required: bool = False) -> None:
        if self.job and not profile:
            raise InputError("--job has no job file", "Name one with --profile FILE.")
        if self.command is not None and not self.command.strip():
            raise InputError("--command is empty", "Give a shell command.")
        given = [name for name in ("copy", "mount", "env", "nodes", "steps") if getattr(self, name)]
        if not self.has_command and (given or is_required):
            cause = f"--{given[0]} has no command to serve" if given else "there is no job to run"
            raise InputError(cause, "Give one with --command CMD, or --profile FILE --job.")

    def read(self, profile: Profile = NO_PROFILE) -> OwnCommand:
        mounts, unsupplied = volumes_of(self.mount or (), profile, is_the_job=self.job)
        nodes = min(profile.nodes or 1, _USUAL_NODES) if self.job else 1
        env = dict(map(_variable, self.env or ()))
        spelt_out = dict(_variable(text) for text in self.env or () if "=" in text)
        known = frozenset(
            [
                *secrets.of_the_file(profile),
                *secrets.of_the_variables(env, spelt_out),
                *secrets_in(self.command or ""),
            ]
        )
        return OwnCommand(
            self.command,
            self.command_timeout,
            read_copies(self.copy or ()),
            is_the_job=self.job,
            mounts=mounts,
            unsupplied=unsupplied,
            nodes=self.nodes or nodes,
            steps=self.steps,
            patience=self.patience,
            env=env,
            typed=tuple(self._typed(known)),
            secrets=known,
        )

    def _typed(self, known: frozenset[str]) -> Iterator[str]:
        yield from ["--job"] * self.job
        variables = (shown_setting(text, known) for text in self.env or ())
        options = [
            ("command", self.command and shown_line(self.command, known)),
            *(("copy", path) for path in self.copy or ()),
            *(("mount", text) for text in self.mount or ()),
            *(("env", text) for text in variables),
            ("nodes", self.nodes),
            ("steps", self.steps),
            ("command-timeout", self.command_timeout != TIMEOUT and self.command_timeout),
            ("patience", self.patience != PATIENCE and self.patience),
        ]
        yield from (word for name, value in options if value for word in (f"--{name}", str(value)))


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise InputError("--env does not begin with a variable's name", "Give NAME or NAME=VALUE.")
    if not equals and name not in os.environ:
        raise InputError(f"--env {name}: it is not set here", f"Export it, or give {name}=VALUE.")
    return name, value if equals else os.environ[name]
