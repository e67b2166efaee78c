"""The text of a profile, or of a file that it names."""

import os
import re
from pathlib import Path

from harness.core.errors import InputError
from harness.core.sizes import MIB, format_size

LARGEST_FILE = MIB
DEEPEST_NESTING = 50


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            state = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {state}", "Name the file that starts your job.")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(
                f"{path} is larger than {format_size(LARGEST_FILE)}",
                "Save the training job in a file of its own.",
            )
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text", "Save it as UTF-8.")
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
