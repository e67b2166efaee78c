"""How a target starts under a job file: its entrypoint, its user, its variables and its Python."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from harness.core import typed_json
from harness.core.facts import Facts
from harness.core.record import NodeRecord
from harness.core.spec import Entry
from harness.core.words import published
from harness.inside.layout import ANY_PYTHON
from harness.jobs import fabrics
from harness.profiles.profile import Profile
from harness.runner.plan import Imposed, Site
from harness.runner.runner import Runner
from harness.targets.protocol import ImageConfig

_ENTRYPOINT_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Examined:
    """What inside/entrypoint.py found."""

    # How many of the entrypoint's words handed over. What follows is as they left it.
    handing_over: int = 0
    env: Mapping[str, str] = field(default_factory=dict)
    path: str = ""
    user: str = ""
    folder: str = ""
    passes_signals: bool = False
    can_write_folder: bool = False
    launchers: tuple[str, ...] = ()
    # Of an entrypoint that did not hand over. `exit_code` is None for one that did not end.
    cannot_execute: str | None = None
    is_script: bool = False
    # Whether it is a script that sets things up, and runs nothing.
    is_idle: bool = False
    was_tried: bool = False
    exit_code: int | None = None
    last_line: str = ""
    # The job's own program, what is wrong with it, and its Python if it names one by its path.
    program: str = ""
    cannot_run: str | None = None
    missing_script: str | None = None
    python: str | None = None
    # For "torch" a Python that has it, and for "mpi" an mpirun.
    on_disk: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Startup:
    site: Site
    # The one in force, which is the job file's if it has one. Secrets are withheld.
    entrypoint: tuple[str, ...] = ()
    examined: Examined = field(default_factory=Examined)
    # The Python that --python or the job's command names.
    chosen_python: str | None = None
    # Whether the profile's variables may be what leads to the libraries.
    rests_on_variables: bool = False

    @property
    def wrapper(self) -> tuple[str, ...]:
        return self.entrypoint[: self.examined.handing_over]

    @property
    def passed_over(self) -> tuple[str, ...]:
        return self.entrypoint[self.examined.handing_over :]


def first_facts(runner: Runner, python: str | None) -> Facts:
    """Of a Python that is there before any entrypoint has run. The supervisor needs one."""
    facts = runner.facts
    for other in filter(None, [python, runner.target.config and ANY_PYTHON]):
        facts = facts if facts.python else runner.probe(str(other))
    return facts


def words_in_force(config: ImageConfig | None, profile: Profile) -> tuple[tuple[str, ...], ...]:
    """The entrypoint and the command. A file's own entrypoint drops the image's command too."""
    if config is None:  # the file's are those of some image, and a stack has no such programs
        return (), ()
    if profile.entrypoint is not None:
        return profile.entrypoint, profile.command or ()
    return config.entrypoint, config.command if profile.command is None else profile.command


def find_startup(
    runner: Runner, first: Site, profile: Profile, identity: Imposed, python: str | None
) -> Startup:
    """`first` is the target as `first_facts` found it. Raises Unprobeable."""
    entrypoint, command = words_in_force(runner.target.config, profile)
    asked = {
        "command": published(command),
        "folder": profile.working_folder,
        "seconds": _ENTRYPOINT_SECONDS * first.timeout_scale,
        "private": list(identity.private_env),
        "secret": [name for name, one in identity.private_env.items() if one in runner.secrets],
        "named": [name for name in profile.env if name not in identity.private_env],
        "is_image": runner.target.config is not None,
    }
    words = [first.facts.python, "-S", "-m", "harness.inside.entrypoint", json.dumps(asked)]
    words += entrypoint
    whole = replace(identity, env={**identity.cluster_env, **identity.env}, unset=())
    examined = runner.ask(words, _examined, first, whole)

    python = python or examined.python
    folder = PurePosixPath(python or "").parent
    env = {"PATH": f"{folder}:{examined.path}"} if folder.is_absolute() else {}
    wrapper = entrypoint[: examined.handing_over]
    entry = Entry(wrapper, folder=profile.working_folder) if wrapper else None
    site = replace(first, entry=entry, first_python=first.facts.python, env=env)
    probe = partial(runner.probe, site=site, profile=identity)
    if python:
        facts = probe(python)
    elif wrapper or identity.env or identity.limits.user:
        facts = runner.facts_of_either(probe)
    else:
        facts = runner.facts
    return Startup(
        site=replace(site, facts=facts, env={**env, **fabrics.allowances(facts, examined.env)}),
        entrypoint=published(entrypoint),
        examined=examined,
        chosen_python=python,
        rests_on_variables=bool(wrapper) or facts.features != first.facts.features,
    )


def _examined(record: NodeRecord) -> Examined:
    return typed_json.build(Examined, record.reports[0].result)
