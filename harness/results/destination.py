"""Where a document goes: a file, which is replaced whole or not at all, or a stream."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from harness.core.errors import InputError
from harness.host import paths

STANDARD_OUTPUT = "-"
TARGET = "{target}"


def check_output_file(option: str, file: str) -> None:
    """Raises InputError for a file that cannot be written, so that no work is wasted on it."""
    if file == STANDARD_OUTPUT:
        return
    folder = os.path.dirname(os.path.realpath(file))
    writable = os.access(file if is_stream(file) else folder, os.W_OK)
    if os.path.isdir(file or ".") or file.endswith("/") or not (os.path.isdir(folder) and writable):
        raise InputError(f"cannot write {file!r}", f"Give {option} a file in a folder that exists.")


def check_outputs(outputs: Sequence[tuple[str, str]], inputs: Iterable[Path]) -> None:
    """Each is an option and its file. None may overwrite another, or one of `inputs`."""
    taken = {os.path.realpath(path): "an input" for path in inputs}
    for option, file in outputs:
        check_output_file(option, file)
        place = "standard output" if file == STANDARD_OUTPUT else os.path.realpath(file)
        if place in taken and not is_stream(place):
            way_out = f"Give {option} a file of its own."
            raise InputError(f"{taken[place]} and {option} are both {place}", way_out)
        taken[place] = option
    for option, file in outputs:
        if is_replaceable(file) and (owner := taken.get(str(earlier(file)))):
            cause = f"{option} would move its old file to {earlier(file)}, which is {owner}"
            raise InputError(cause, f"Give {option} another name.")


def write_output(file: str, text: str) -> None:
    """Writes UTF-8, whatever the locale."""
    if file == STANDARD_OUTPUT:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    elif is_stream(file):
        Path(file).write_text(text, encoding="utf-8")
    else:
        paths.write_atomically(Path(os.path.realpath(file)), text)


def is_stream(file: str) -> bool:
    """/dev/null, a pipe or an open descriptor, which must be written to and not replaced."""
    is_descriptor = file.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return os.path.exists(file) and (is_descriptor or not os.path.isfile(file))


def is_replaceable(file: str) -> bool:
    return file != STANDARD_OUTPUT and not is_stream(file)


def earlier(file: str) -> Path:
    return Path(f"{os.path.realpath(file)}.earlier")


def claim(outputs: Sequence[tuple[str, str]], inputs: Iterable[Path]) -> None:
    """Checks them, and renames an earlier run's files, so that none can pass for this one's."""
    check_outputs(outputs, inputs)
    for file in filter(is_replaceable, (file for _, file in outputs)):
        with suppress(FileNotFoundError):
            os.replace(os.path.realpath(file), earlier(file))


def write_final(file: str, text: str, *, is_whole: bool) -> None:
    """The file that `claim` renamed goes only once whole results have taken its place."""
    write_output(file, text)
    if is_whole and is_replaceable(file):
        earlier(file).unlink(missing_ok=True)


def files_by_target(pattern: str, targets: Sequence[str]) -> dict[str, str]:
    """A results file holds one target."""
    if len(targets) > 1 and TARGET not in pattern:
        cause = f"--json names one file, and there are {len(targets)} targets"
        raise InputError(cause, f"Put {TARGET} in its name, as in 'results-{TARGET}.json'.")
    return {target: pattern.replace(TARGET, _file_name(target)) for target in targets}


def _file_name(target: str) -> str:
    """The hash tells a/b from a:b, on machines that have only one of them too."""
    words = "-".join(re.findall(r"[A-Za-z0-9]+", target))[-80:]
    return f"{words}-{hashlib.sha256(os.fsencode(target)).hexdigest()[:6]}"
