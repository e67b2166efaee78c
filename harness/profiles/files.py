"""The text of a profile, or of a file that it names."""

import os
import re
import sys
from pathlib import Path

from harness.core.errors import InputError
from harness.core.sizes import MIB, format_size

LARGEST_FILE = MIB
DEEPEST_NESTING = 50
STANDARD_INPUT = Path("-")


def title_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_job_file(path: Path) -> str:
    """Unlike a file that it names, it may be a pipe."""
    if path == STANDARD_INPUT and (sys.stdin is None or os.isatty(0)):
        raise InputError("nothing is piped to standard input", "Pipe the job file in, or name it.")
    is_a_stream = path == STANDARD_INPUT or (os.path.exists(path) and path.is_fifo())
    return _text_of(path) if is_a_stream else read_text(path)


def read_text(path: Path) -> str:
    if not os.path.isfile(path):
        state = "is not a regular file" if os.path.exists(path) else "does not exist"
        raise InputError(f"{path} {state}", "Name the file that starts your job.")
    return _text_of(path.absolute() if path == STANDARD_INPUT else path)


def _text_of(path: Path) -> str:
    is_piped, title = path == STANDARD_INPUT, title_of(path)
    try:
        source = 0 if is_piped else path
        with open(source, encoding="utf-8-sig", errors="replace", closefd=not is_piped) as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read {title}: {error.strerror}", "Check the path.") from None
    if len(text) > LARGEST_FILE:
        raise InputError(
            f"{title} is larger than {format_size(LARGEST_FILE)}",
            "Save the training job in a file of its own.",
        )
    if "\0" in text:
        raise InputError(f"{title} is not UTF-8 text", "Save it as UTF-8.")
    return text


def named_file(profile: Path, name: str) -> Path | None:
    """A script may be started from its own folder, or from this one."""
    name = re.sub(r"^\0\$(PWD|\(pwd\)|\(dirname\))\0/", "", name)
    places = (profile.parent / name, Path(name))
    return next(filter(os.path.isfile, places), None)


def too_deep() -> InputError:
    return InputError(
        f"it nests more than {DEEPEST_NESTING} levels deep", "Name the file that starts your job."
    )
