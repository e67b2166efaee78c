"""`ddp-harness size`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, cast, get_args

import typer

from harness import profiles, targets
from harness.cli import completion
from harness.cli.options import (
    JobFile,
    JsonFile,
    Runtime,
    ScenarioFolders,
    Select,
    Settings,
    answer,
    check_json_file,
)
from harness.cli.own_command import (
    TIMEOUT,
    Command,
    CommandTimeout,
    Copies,
    Job,
    JobOptions,
    Mounts,
    Nodes,
    Patience,
    Steps,
    Variables,
)
from harness.core import checks
from harness.host import paths
from harness.host.progress import to_stderr
from harness.jobs.profile_runner import runner_of_a_job
from harness.jobs.sizing import Sized
from harness.runner.own_job import PATIENCE
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.scenario.conditions import Conditions


def size(
    limit: Annotated[
        str,
        typer.Argument(
            metavar="shm|memory",
            autocompletion=lambda: list(get_args(Sized)),
            help="The limit to size.",
        ),
    ],
    target: Annotated[
        str,
        typer.Option(
            metavar="T",
            autocompletion=completion.targets,
            help="The image, or other target, to run the job in.",
        ),
    ] = targets.DEFAULT,
    command: Command = None,
    job: Job = False,
    copy: Copies = None,
    mount: Mounts = None,
    env: Variables = None,
    nodes: Nodes = None,
    steps: Steps = None,
    command_timeout: CommandTimeout = TIMEOUT,
    patience: Patience = PATIENCE,
    profile: JobFile = None,
    select: Select = None,
    settings: Settings = None,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    folders: ScenarioFolders = None,
) -> None:
    from harness.jobs.sizer import Sizer
    from harness.reports.sizing import describe

    sized = cast(Sized, checks.choice(limit, "limit", get_args(Sized)))
    own = JobOptions(command, job, copy, mount, env, nodes, steps, command_timeout, patience)
    inputs = [*own.inputs, *targets.places_of(target), *catalogue.places_of(folders)]
    check_json_file(json_file, *inputs, job_file=profile)
    own.check(profile, is_required=True)
    file = profiles.read_if_named(profile, select, settings or ())
    subject = own.read(file)
    known = [entry.scenario for entry in catalogue.discover(folders or ())]
    store = Store(paths.new_invocation_folder(Path.cwd()))
    required = Conditions(shm="1g") if sized == "shm" else Conditions(memory="1g")
    scheduling = file.scheduling
    with closing(Runners(target, runtime, (), store, to_stderr, scheduling)) as runners:
        runner = runners.first(lambda one: one.check(required))
        profile_runner = runner_of_a_job(runner, known, file, subject)
        to_stderr(f"running the command on {target}, several times")
        found = Sizer(profile_runner, sized, subject, file, to_stderr).search()
    records = f"\nrecords: {store.folder.relative_to(Path.cwd())}"
    answer(json_file, found, describe(found, file if profile else None) + records, always=True)
    raise typer.Exit(found.exit_code)
