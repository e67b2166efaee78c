"""Which files a command may write to, and what becomes of those that an earlier one left there."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from harness.core.errors import HostError, InputError
from harness.host import output, paths

TARGET = "{target}"

# Each is a file or a folder that the command reads. "-" is standard input, and None is nothing.
Inputs = Iterable[Path | str | None]

# How each of the harness's documents begins.
_OURS = re.compile(
    rb'\{\s*"(?:format": \d|(?:matches|outcome|limit|platform)":)|\[\s*(?:\{\s*"id":|\]\s*$)'
    rb'|<\?xml[^>]*>\s*<testsuites name="ddp-harness"'
    rb"|### \xe2(?:\x9c\x85|\x8f\xad|\x9d\x8c|\x9d\x93)"
    rb"|(?s:\s*<!doctype html>.* \xc2\xb7 ddp-harness</title>)"
)
_HEAD = 1 << 16
# In JSON, and in the headline of any report.
_INCOMPLETE = re.compile(rb'"incomplete": (?:\{|true)|\(incomplete\)')


def check_outputs(
    outputs: Sequence[tuple[str, str]], inputs: Inputs = (), job_file: Path | None = None
) -> None:
    """Each is an option and its file. Raises InputError now, so that no work is wasted.

    None may be another, or an input, under any name. Nor may one replace what the command might
    read, in a folder among `inputs` or by the word of `job_file`, unless the harness wrote that.
    """
    read = [str(one) for one in (*inputs, job_file) if one]
    files = ("/dev/stdin" if name == "-" else name for name in read)
    # A terminal or a socket may well be both read and written.
    kept = (file for file in files if os.path.isfile(file) or not os.path.exists(file))
    taken = dict.fromkeys(map(_identity, kept), "an input")
    for option, file in outputs:
        if not output.is_writable(file):
            raise _unwritable(option, file)
        if (place := _identity(file)) and place in taken:
            name = "standard output" if output.is_standard_output(file) else os.path.realpath(file)
            way_out = f"Give {option} a file of its own."
            raise InputError(f"{taken[place]} and {option} are both {name}", way_out)
        taken[place] = option
    for option, file in (one for one in outputs if not output.is_stream(one[1])):
        for beside in (earlier(file), journal(file)):
            if owner := taken.get(_identity(str(beside))):
                cause = f"{option} needs the name {beside} for itself, and that is {owner}"
                raise InputError(cause, f"Give {option} another name.")
        if why := _why_it_may_be_read(file, filter(os.path.isdir, read), job_file):
            cause = f"{option} would replace {file}, which the harness did not write and {why}"
            raise InputError(cause, f"Give {option} another name, or delete that file.")


def claim(
    outputs: Sequence[tuple[str, str]], inputs: Inputs = (), job_file: Path | None = None
) -> None:
    """Checks them, and sets an earlier run's files aside, so that none can pass for this one's."""
    check_outputs(outputs, inputs, job_file)
    for file in (file for _, file in outputs if not output.is_stream(file)):
        try:
            _set_aside(Path(os.path.realpath(file)))
        except OSError as error:
            raise _unwritten(file, error) from None


def write_to(file: str, content: str | bytes) -> None:
    """Raises HostError, or BrokenPipeError if its reader has gone."""
    try:
        output.write(file, content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritten(file, error) from None


def write_final(file: str, text: str, *, is_whole: bool) -> None:
    """What `claim` set aside goes only once whole results have taken its place."""
    write_to(file, text)
    if is_whole and not output.is_stream(file):
        with suppress(OSError):
            earlier(file).unlink()


def withdraw(file: str | Path) -> None:
    """One that cannot be removed is emptied."""
    try:
        os.unlink(os.path.realpath(file))
    except OSError as error:
        if error.errno in output.UNMOVABLE:
            os.truncate(file, 0)


def earlier(file: str | Path) -> Path:
    return Path(f"{os.path.realpath(file)}.earlier")


def journal(file: str | Path) -> Path:
    """A line for each verdict that a results file does not have yet."""
    return Path(f"{os.path.realpath(file)}.journal")


def is_ours(file: str) -> bool:
    """Whether it is an earlier command's output, and so may be replaced wherever it lies."""
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return False
    with open(file, "rb") as opened:
        return _OURS.match(opened.read(_HEAD)) is not None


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


def _unwritable(option: str, file: str) -> InputError:
    if output.is_standard_output(file):
        cause = f"cannot write {file!r}: standard output is closed"
        return InputError(cause, f"Give {option} a file, or leave standard output open.")
    way_out = f"Give {option} a file in a folder that exists, and that you may write to."
    return InputError(f"cannot write {file!r}", way_out)


def _unwritten(file: str, error: OSError) -> HostError:
    name = "standard output" if file == output.STANDARD_OUTPUT else file
    kept = f" The earlier one is {earlier(file)}." if os.path.exists(earlier(file)) else ""
    way_out = f"Check the free disk space, and the folder's permissions.{kept}"
    return HostError(f"cannot write {name}: {error.strerror}", way_out)


def _identity(file: str) -> object:
    """The same by any name, link or mount. None for a device, which any number may share."""
    is_stdout = output.is_standard_output(file)
    try:
        found = os.fstat(1) if is_stdout else os.stat(file)
    except OSError:
        folder, name = os.path.split(os.path.realpath(file))
        return _identity(folder), name
    if stat.S_ISCHR(found.st_mode):
        return output.STANDARD_OUTPUT if is_stdout else None
    return found.st_dev, found.st_ino


def _why_it_may_be_read(file: str, folders: Iterable[str], job_file: Path | None) -> str | None:
    if not (os.path.isfile(file) and os.path.getsize(file)) or is_ours(file):
        return None
    names = {Path(os.path.abspath(file)), Path(os.path.realpath(file))}
    above = {_identity(str(parent)) for name in names for parent in name.parents}
    if folder := next((one for one in folders if _identity(one) in above), None):
        return f"is in the input {folder}"
    if job_file and any(_names(job_file, one.name) for one in names):
        return f"{job_file} may read"
    return None


def _names(job_file: Path, name: str) -> bool:
    """Asked before the job file is read as one. Compose reads .env without naming it."""
    with suppress(OSError):
        if job_file.is_file():
            word = rb"(?<![\w.-])%b(?![\w.-])" % re.escape(os.fsencode(name))
            return name == ".env" or bool(re.search(word, paths.read_at_most(job_file, 1)))
    return False


def _was_cut_short(path: Path) -> bool:
    return is_ours(str(path)) and _INCOMPLETE.search(path.read_bytes()) is not None


def _set_aside(path: Path) -> None:
    with suppress(OSError):
        journal(path).unlink()
    if not (path.exists() and path.stat().st_size):
        return
    # Results that were cut short do not take the place of the last whole ones.
    if not (os.path.exists(earlier(path)) and _was_cut_short(path)):
        try:
            path.replace(earlier(path))
            return
        except OSError as error:
            if error.errno not in output.UNMOVABLE:
                raise
        if output.is_writable(str(earlier(path))):
            output.write(earlier(path), path.read_bytes())
    withdraw(path)
