"""`ddp-harness size`."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, cast, get_args

import typer

from harness import catalogue, paths, platforms, targets
from harness.benches import Benches
from harness.cli import completion
from harness.cli.options import STANDARD_OUTPUT, JsonFile, Runtime, ScenarioFolders, write_json
from harness.cli.outputs import Outputs
from harness.cli.own_command import CommandTimeout, Copies, own_command
from harness.errors import HostError, InputError
from harness.model import checks
from harness.model.conditions import Conditions
from harness.model.profile import HOST, Profile
from harness.model.sizing import Sized
from harness.progress import to_stderr
from harness.store import Store


def size(
    limit: Annotated[
        str, typer.Argument(metavar="shm|memory", autocompletion=lambda: list(get_args(Sized)))
    ],
    command: Annotated[
        str, typer.Option(metavar="CMD", help="A short run of your job, for the target's sh.")
    ],
    target: Annotated[
        str,
        typer.Option(
            metavar="T",
            autocompletion=completion.targets,
            help="An image, or stack:, env: or tao:.",
        ),
    ] = targets.DEFAULT,
    copy: Copies = None,
    profile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your job's other limits and variables.")
    ] = None,
    select: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which service, container or step in it.")
    ] = None,
    command_timeout: CommandTimeout = 600,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    folders: ScenarioFolders = None,
) -> None:
    """Find how much your command needs. Exit 0: found; 1: it fails anyway; 3: cannot tell."""
    from harness.bench import Unprobeable
    from harness.gate.stage import Stage
    from harness.reports.sizing import describe
    from harness.sizer import Sizer

    sized = cast(Sized, checks.choice(limit, "limit", get_args(Sized)))
    Outputs(json=json_file).check(*filter(None, [profile]), *copy or ())
    if select and not profile:
        raise InputError("--select has no file to choose from", "Name one with --profile FILE.")
    job = platforms.read_profile(profile, select) if profile else None
    subject = own_command(command, command_timeout, copy)
    known = [entry.scenario for entry in catalogue.discover(folders or ())]
    store = Store(paths.new_invocation_folder(Path.cwd()))
    required = Conditions(shm="1g") if sized == "shm" else Conditions(memory="1g")
    with closing(Benches(target, runtime, (), store, to_stderr)) as benches:
        bench = benches.first(lambda one: one.check(required))
        try:
            lacking = bench.facts.lacking(())
        except Unprobeable as failure:
            raise HostError(failure.decision.reason, f"See {failure.run.log}.") from None
        if lacking:
            raise HostError(f"{target} lacks {lacking[0]}", "Its runs are measured by that Python.")
        bare = Profile(platform="docker", path=Path(os.devnull), shm=HOST)
        to_stderr(f"running the command on {target}, several times")
        found = Sizer(Stage(bench, known), sized, subject, job or bare, to_stderr).search()
    if json_file:
        write_json(json_file, found)
    stream = sys.stderr if json_file == STANDARD_OUTPUT else sys.stdout
    print(
        describe(found, job),
        f"records: {store.folder.relative_to(Path.cwd())}",
        sep="\n",
        file=stream,
    )
    raise typer.Exit(found.exit_code)
