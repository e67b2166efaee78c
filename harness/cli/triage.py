"""`ddp-harness triage`."""

import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, cast

import typer

from harness.cli.options import JsonFile, ScenarioFolders, answer, check_json_file
from harness.core.errors import InputError, one_line
from harness.scenario import catalogue

# A shorter log is read before a progress bar could be.
_LONG_BYTES = 16 << 20


def triage(
    log: Annotated[
        str, typer.Argument(metavar="LOG", help="A file, which may be gzip; - is standard input.")
    ],
    json_file: JsonFile = None,
    folders: ScenarioFolders = None,
) -> None:
    """Name the likeliest root cause in a log. It says how to prove the fix."""
    from harness.diagnosis.blocks import decoded
    from harness.diagnosis.triage import triage as ranked
    from harness.reports.triage import document, text

    check_json_file(json_file)
    known = [entry.scenario for entry in catalogue.discover(folders or ())]
    try:
        with _opened(log) as stream, decoded(stream) as lines:
            found = ranked(lines, known)
    except (OSError, EOFError, zlib.error) as error:
        cause = f"cannot read {log}: {one_line(getattr(error, 'strerror', None) or error)}"
        way_out = "Give a text file, a whole gzip file, or - for standard input."
        raise InputError(cause, way_out) from None
    answer(json_file, document(found, folders or ()), text(found, folders or ()))


@contextmanager
def _opened(log: str) -> Iterator[io.BufferedReader]:
    with open(0 if log == "-" else log, "rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size < _LONG_BYTES or not sys.stderr.isatty():
            yield stream
            return
        from rich.console import Console
        from rich.progress import wrap_file

        console = Console(stderr=True)
        with wrap_file(stream, size, description="reading", console=console, transient=True) as raw:
            yield io.BufferedReader(cast(io.RawIOBase, raw))
