"""`ddp-harness triage`."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, cast

import typer

from harness.cli.options import JsonFile, ScenarioFolders, answer, check_json_file
from harness.core.errors import InputError
from harness.diagnosis.log_files import (
    BINARY,
    NotALog,
    PassedOver,
    Unreadable,
    decoded,
    log_files,
    opened,
)
from harness.host.progress import during, hush
from harness.results.destination import is_ours
from harness.scenario import catalogue

# A shorter log is read before a progress bar could be.
_LONG_BYTES = 16 << 20
_WAY_OUT = (
    "Give text, plain or whole in gzip, xz, bzip2 or zstd; a folder of such; or - for a pipe."
)


def triage(
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="One job's files, which may be compressed, or folders; - is standard input.",
        ),
    ],
    json_file: JsonFile = None,
    folders: ScenarioFolders = None,
) -> None:
    from harness.diagnosis.triage import findings_in, weighed
    from harness.reports.triage import Inputs, document, text

    entries = {entry.scenario.id: entry for entry in catalogue.discover(folders or ())}
    known = [entry.scenario for entry in entries.values()]
    files = log_files(logs, [json_file] if json_file and is_ours(json_file) else [])
    check_json_file(json_file, *(file.name for file in files), *catalogue.places_of(folders))
    findings, passed_over = [], []
    with _progress([file.name for file in files]) as counted:
        for file in files:
            is_one_of_many = file.is_in_folder or len(files) > 1
            try:
                with during(file.name), opened(file) as raw, decoded(counted(raw)) as log:
                    if log.is_binary and is_one_of_many:
                        raise NotALog(BINARY)
                    found_here = findings_in(log.text, file.name, known)
                # Named alone it is searched all the same: a tar of logs has their text in it.
                if log.is_binary and not (found_here.hits or found_here.first_error):
                    raise NotALog(BINARY)
                findings.append(found_here)
                if log.was_cut():
                    passed_over.append(PassedOver(file.name, "its end, which is cut off"))
            except Unreadable as error:
                if not (file.is_in_folder or (is_one_of_many and isinstance(error, NotALog))):
                    raise InputError(f"cannot read {file.name}: {error}", _WAY_OUT) from None
                passed_over.append(PassedOver(file.name, str(error)))
    if not findings:
        example = "".join(f" ({file}: {reason})" for file, reason in passed_over[:1])
        raise InputError(f"cannot read {logs[0]}: it holds no log{example}", _WAY_OUT)
    found = weighed(findings, known)
    inputs = Inputs(entries, folders or (), [one.file for one in findings], passed_over)
    answer(json_file, document(found, inputs), text(found, inputs))


@contextmanager
def _progress(names: Sequence[str]) -> Iterator[Callable[[io.BufferedReader], io.BufferedReader]]:
    """Gives a function that has a stream move the bar."""
    size = sum(os.path.getsize(name) for name in names if os.path.isfile(name))
    if size < _LONG_BYTES or not sys.stderr.isatty():
        yield lambda stream: stream
        return
    hush()  # the bar says more
    from rich.progress import Progress

    from harness.reports.console import TextConsole

    with Progress(console=TextConsole(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=size)
        yield lambda raw: io.BufferedReader(cast(io.RawIOBase, bar.wrap_file(raw, task_id=task)))
