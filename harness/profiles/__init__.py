"""Profiles: read from the file that starts the user's job, and changed in that file's syntax."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.errors import InputError
from harness.profiles.profile import Change, Edit, Profile

if TYPE_CHECKING:
    from harness.profiles.job import Job

__all__ = ["read_profile", "write_change"]


def read_profile(path: Path, select: str | None = None) -> Profile:
    return _read(path, select)[1]


def write_change(profile: Profile, change: Change) -> list[Edit]:
    """Raises `Inexpressible` where the platform has no way to say it."""
    jobs, _ = _read(profile.path, profile.selected)
    # Jobs that share a YAML anchor ask for the same edit.
    return list(dict.fromkeys(edit for job in jobs for edit in job.write(profile, change)))


def _read(path: Path, select: str | None) -> tuple[list["Job"], Profile]:
    from harness.profiles.detection import jobs_in
    from harness.profiles.files import read_text
    from harness.profiles.job import choose

    text = read_text(path)
    try:
        return choose(jobs_in(path, text), path, select)
    except InputError as error:
        raise InputError(f"{path}: {error.cause}", error.way_out) from None
