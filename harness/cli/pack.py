"""`ddp-harness pack`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.conda import machines
from harness.core.errors import InputError
from harness.core.sizes import format_size
from harness.host import output, paths
from harness.host.progress import hush, to_stderr
from harness.pack.archive import FOLDER, packed
from harness.results.destination import check_outputs, write_to
from harness.runtimes.runc.binary import runc_to_carry


def pack(
    file: Annotated[
        str, typer.Option("--to", metavar="FILE", help="A .tar.gz to write; - is standard output.")
    ],
) -> None:
    check_outputs([("--to", file)], [paths.PACKAGE, paths.bundled("scenarios")])
    is_stdout = output.is_standard_output(file)
    if is_stdout and sys.stdout.isatty():
        raise InputError("standard output is a terminal", "Give --to a name such as pack.tar.gz.")
    archive = packed(runc_to_carry(machines.chosen(), to_stderr), to_stderr)
    hush()
    write_to(file, archive)
    name = "pack.tar.gz" if output.is_stream(file) else Path(file).resolve().name
    print(
        f"wrote {file} ({format_size(len(archive))}). On the other host, run:\n"
        f"  tar -xf {shlex.quote(f'./{name}')} && {FOLDER}/run",
        file=sys.stderr if is_stdout else sys.stdout,
    )
