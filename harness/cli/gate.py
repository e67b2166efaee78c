"""`ddp-harness gate`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from harness import catalogue, paths
from harness.benches import Benches
from harness.cli import completion
from harness.cli.options import (
    JsonFile,
    Only,
    Runtime,
    ScenarioFolders,
    check_output_file,
    write_json,
)
from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
from harness.cli.own_command import CommandTimeout, Copies, own_command
from harness.errors import InputError
from harness.model.demand import Demand
from harness.model.sizes import MIB
from harness.progress import to_stderr
from harness.reports.digest import digest
from harness.reports.terminal import print_report
from harness.store import Store


def gate(
    target: Annotated[
        str,
        typer.Argument(
            metavar="TARGET",
            autocompletion=completion.targets,
            help="An image, or stack:, env: or tao:.",
        ),
    ],
    profile: Annotated[
        Path, typer.Option(metavar="FILE", help="The file that starts your production job.")
    ],
    select: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which service, container or step in it.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Results to compare with, and waivers.")
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Make these results the baseline, if they are green.")
    ] = False,
    only: Only = None,
    command: Annotated[
        str | None, typer.Option(metavar="CMD", help="Your own smoke test, run by the image's sh.")
    ] = None,
    copy: Copies = None,
    command_timeout: CommandTimeout = 600,
    ranks: Annotated[
        int | None,
        typer.Option(metavar="N", help=f"Default: the profile's ranks or GPUs, or {Demand.ranks}."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help=f"DataLoader workers a rank. Default: {Demand.workers}."),
    ] = None,
    batch_bytes: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help=f"One batch. Default: {Demand.batch_bytes // MIB}m."),
    ] = None,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    folders: ScenarioFolders = None,
) -> None:
    """Judge a target under your job's limits. Exit 0: green; 1: red; 2: input; 3: cannot tell."""
    from harness.gate.brief import next_baseline, read_brief
    from harness.gate.judge import Gate

    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    outputs.check(profile, *filter(None, [baseline]))
    if accept and baseline:
        check_output_file("--baseline", str(baseline.absolute()))
    if copy and command is None:
        raise InputError("--copy has no command to serve", "Give one with --command CMD.")
    commands = [] if command is None else [own_command(command, command_timeout, copy)]
    brief = read_brief(
        profile,
        select=select,
        baseline=baseline,
        accept=accept,
        ranks=ranks,
        workers=workers,
        batch_bytes=batch_bytes,
    )
    known = catalogue.discover(folders or ())
    entries = _gating(known, only or ())
    left_out = [entry.scenario.id for entry in _gating(known, ()) if entry not in entries]
    store = Store(paths.new_invocation_folder(Path.cwd()))
    benches = Benches(target, runtime, known, store, to_stderr)
    with closing(Gate(benches, known, brief, to_stderr)) as judge:
        results = judge.judge([*entries, *commands], left_out)
    report = digest([results])
    if accept and baseline:
        if results.exit_code == 0:
            write_json(str(baseline.absolute()), next_baseline(results, brief.policy.baseline))
        written = "wrote" if results.exit_code == 0 else "the gate is not green, so did not write"
        to_stderr(f"{written} the baseline {baseline}")
    print_report(report, outputs.console())
    outputs.write(results, report)
    raise typer.Exit(results.exit_code)


def _gating(known: Sequence[catalogue.Entry], only: Sequence[str]) -> list[catalogue.Entry]:
    gating = [entry for entry in known if entry.scenario.production]
    for entry in catalogue.select(known, only) if only else ():
        if not entry.scenario.production:
            choices = ", ".join(one.scenario.id for one in gating)
            cause = f"{entry.scenario.id} has no production case, and so does not gate"
            raise InputError(cause, f"Choose from {choices}.")
    return catalogue.select(gating, only)
