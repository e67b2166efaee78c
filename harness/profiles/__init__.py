"""Profiles: read from the file that starts the user's job, and changed in that file's syntax."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.errors import InputError
from harness.inside.secrecy import is_secret
from harness.profiles.profile import NO_PROFILE, Change, Edit, Profile, Source

if TYPE_CHECKING:
    from harness.profiles.job import Job

__all__ = ["read_if_named", "read_profile", "write_change"]

_SHORTEST_SECRET = 6
_SETTING = re.compile(r"([A-Za-z_][\w.-]*|[1-9])=([^\0]*)")


def read_profile(path: Path, select: str | None = None, settings: Sequence[str] = ()) -> Profile:
    """`path` is `-` for standard input. `settings` are the values of --set."""
    from harness.profiles.files import read_job_file

    source = Source(read_job_file(path), dict(map(_setting, settings)))
    profile = _read(path, source, select)[1]

    def is_the_same_with(supplied: dict[str, str]) -> bool:
        with suppress(InputError):
            return _read(path, replace(source, supplied=supplied), select)[1] == profile
        return False

    idle, secret = [], []
    for name, value in source.supplied.items():
        if is_the_same_with({k: v for k, v in source.supplied.items() if k != name}):
            idle.append(f"--set {name} changes nothing: the job leaves no such variable open")
        # One that shows nowhere may have been withheld, as `-e HF_TOKEN=$1` is.
        is_unseen = len(value) >= _SHORTEST_SECRET and is_the_same_with(
            {**source.supplied, name: f"{value}0"}
        )
        secret += [name] if is_unseen or is_secret(name, value) else []
    source = replace(source, secret=frozenset(secret))
    return replace(profile, source=source, dropped=(*profile.dropped, *idle))


def read_if_named(path: Path | None, select: str | None, settings: Sequence[str]) -> Profile:
    if path is None and (select or settings):
        option = "--select" if select else "--set"
        raise InputError(f"{option} has no file to apply to", "Name one with --profile FILE.")
    return read_profile(path, select, settings) if path else NO_PROFILE


def write_change(profile: Profile, change: Change) -> list[Edit]:
    """Raises `Inexpressible` where the platform has no way to say it."""
    jobs, _ = _read(profile.path, profile.source, profile.selected)
    # Jobs that share a YAML anchor ask for the same edit.
    return list(dict.fromkeys(edit for job in jobs for edit in job.edits(profile, change)))


def _setting(text: str) -> tuple[str, str]:
    if not (match := _SETTING.fullmatch(text)):
        way_out = "Give a variable's name, or 1 for a script's first argument, and its value."
        raise InputError("a --set is not NAME=VALUE", way_out)
    return match[1], match[2]


def _read(path: Path, source: Source, select: str | None) -> tuple[list["Job"], Profile]:
    from harness.profiles.choosing import choose
    from harness.profiles.detection import jobs_in
    from harness.profiles.files import title_of
    from harness.profiles.invisible import with_what_is_invisible

    try:
        return choose(jobs_in(path, source.text, source.supplied), path, select)
    except InputError as error:
        told = with_what_is_invisible(error, source.text)
        raise InputError(f"{title_of(path)}: {told.cause}", told.way_out) from None
