"""The secrets that the user's job may come by, and so may print."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.core.errors import InputError
from harness.inside.secrecy import is_secret, is_secret_name, secrets_in
from harness.profiles.files import named_file, read_text
from harness.profiles.profile import NO_PROFILE, Profile

_FILE_OF_VARIABLES = re.compile(r"(?<![\w./-])[\w./-]{0,200}\.env\b[\w.-]{0,40}")
_COMMENT = re.compile(r"(?m)^[ \t]*# .*")
_MOST_FILES = 20


def of_the_file(profile: Profile) -> Iterator[str]:
    """No job is given these, but it may read the file, or its `.env`, from a copy or a mount."""
    if profile is NO_PROFILE:
        return
    text = profile.source.text
    yield from (profile.source.supplied[name] for name in profile.source.secret)
    yield from _in_a_file(text)
    for name in [*dict.fromkeys([".env", *_FILE_OF_VARIABLES.findall(text)])][:_MOST_FILES]:
        if file := named_file(profile.path, name):
            yield from _in_a_file(_text_of(file))


def of_the_variables(env: Mapping[str, str], typed: Mapping[str, str]) -> Iterator[str]:
    """A value that came from the caller's shell may be secret whatever it looks like."""
    for name, value in env.items():
        yield from secrets_in(value)
        is_untyped = name not in typed and not value.startswith("/")  # an error needs its paths
        if is_untyped or (is_secret_name(name) and is_secret(name, value)):
            yield value


def _in_a_file(text: str) -> list[str]:
    """In a comment, the plain word after "--token" is prose."""
    comments = "\n".join(_COMMENT.findall(text))
    in_comments = [one for one in secrets_in(comments) if not one.rstrip(".").isalpha()]
    return [*secrets_in(_COMMENT.sub("", text)), *in_comments]


def _text_of(path: Path) -> str:
    with suppress(InputError):  # Compose would not read such a `.env` either
        return read_text(path)
    return ""
