"""One container that a file describes."""

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from harness.profiles.draft import Draft
from harness.profiles.launch import applying
from harness.profiles.launch.following import Launch
from harness.profiles.profile import Change, Edit, Inexpressible, Profile
from harness.profiles.titles import TITLES

MOST_JOBS = 200
_CHANGES = {
    "shm": "the size of /dev/shm",
    "memory": "a memory limit",
    "pids": "a limit on processes",
    "cpus": "a CPU limit",
    "ulimits": "ulimits",
    "cap_add": "capabilities",
    "env": "environment variables",
    "user": "the user",
    "writable_tmp": "a writable /tmp",
    "writable_root": "a writable root",
    "default_filter": "the system-call filter",
}

# The parts of a job that serve those that train.
SUPPORTS = re.compile(
    r"(?<![a-z])(ps|(mpi)?launcher|mpimaster|head|evaluator|scheduler|submitter)(?![a-z])"
)


class Job(ABC):
    platform: ClassVar[str]
    # What --select takes. Empty where a file holds one job only.
    name: str = ""
    # What the platform is asked for, which outranks what the command tells its launcher.
    nodes: int | None = None
    # What tells the job from the containers beside it. `whole` is the same for the parts of one
    # training job, such as a Master and its Workers, and None for anything else.
    image: str = ""
    whole: object = None
    is_reached: bool = True
    # Once `profile` has been called.
    launched: Launch
    _set_by_command = applying.SetByCommand()

    @abstractmethod
    def read(self, draft: Draft) -> None: ...

    @abstractmethod
    def write(self, profile: Profile, change: Change) -> list[Edit]:
        """Edits to the settings of the container."""

    def launch(self, draft: Draft) -> Launch:
        """What starts the ranks, once the container is read."""
        return applying.of_container([*(draft.entrypoint or ()), *(draft.command or ())], draft)

    def refuse(self, change: Change, *fields: str, who: str = "") -> None:
        for name in fields:
            if getattr(change, name):
                raise Inexpressible(
                    f"{who or TITLES[self.platform]} has no field for {_CHANGES[name]}"
                )

    def profile(self, path: Path) -> Profile:
        draft = Draft(self.platform, path, self.name or None)
        self.read(draft)
        draft.nodes = self.nodes or draft.nodes
        self.launched = self.launch(draft)
        self._set_by_command = applying.apply(self.launched, draft)
        return draft.finish()

    def edits(self, profile: Profile, change: Change) -> list[Edit]:
        rest, to_the_command = self._set_by_command.split(change)
        return self.write(profile, rest) + to_the_command
