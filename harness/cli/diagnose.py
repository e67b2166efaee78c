"""`ddp-harness diagnose`."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness import profiles, targets
from harness.cli import completion
from harness.cli.ending import Ending
from harness.cli.options import (
    JobFile,
    JsonFile,
    Python,
    Runtime,
    ScenarioFolders,
    Select,
    Settings,
)
from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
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
from harness.core.errors import HarnessError, InputError
from harness.core.words import pasteable
from harness.host import paths
from harness.host.progress import to_stderr
from harness.jobs.own_command import OwnCommand
from harness.jobs.profile_runner import runner_of_a_job
from harness.runner.own_job import PATIENCE
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.scenario import catalogue

if TYPE_CHECKING:
    from harness.incidents.diagnoser import Diagnosed


def diagnose(
    target: Annotated[
        str,
        typer.Argument(
            metavar="TARGET",
            autocompletion=completion.targets,
            help="The image, or other target, to run the job in.",
        ),
    ],
    profile: JobFile = None,
    select: Select = None,
    settings: Settings = None,
    command: Command = None,
    job: Job = False,
    copy: Copies = None,
    mount: Mounts = None,
    env: Variables = None,
    nodes: Nodes = None,
    steps: Steps = None,
    command_timeout: CommandTimeout = TIMEOUT,
    patience: Patience = PATIENCE,
    keep: Annotated[
        str | None, typer.Option(metavar="ID", help="Keep a finding as a scenario of this name.")
    ] = None,
    python: Python = None,
    runtime: Runtime = "auto",
    json_file: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    folders: ScenarioFolders = None,
) -> None:
    from harness.incidents.diagnoser import diagnose_job
    from harness.incidents.keeping import check_room
    from harness.reports.incident import summarise_diagnosis

    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    own = JobOptions(command, job, copy, mount, env, nodes, steps, command_timeout, patience)
    outputs.claim(
        *own.inputs, *targets.places_of(target), *catalogue.places_of(folders), job_file=profile
    )
    own.check(profile, is_required=True)
    file = profiles.read_if_named(profile, select, settings or ())
    subject, known = own.read(file), catalogue.discover(folders or ())
    parent = next((one for one in folders or () if one.is_dir()), Path("scenarios"))
    if keep is not None:
        check_room(keep, parent, known, subject)
    named = {"profile": profile, "select": select, "python": python}
    options = [*named.items(), ("runtime", runtime != "auto" and runtime)]
    options += [("scenarios", folder) for folder in folders or ()]
    words = [word for name, value in options if value for word in (f"--{name}", str(value))]
    again = pasteable(
        ["ddp-harness", "diagnose", target, *words, *file.source.typed, *subject.typed]
    )

    store = Store(paths.new_invocation_folder(Path.cwd()))
    with closing(Runners(target, runtime, (), store, to_stderr, file.scheduling)) as runners:
        runner = runners.first()
        watched = runner_of_a_job(runner, [one.scenario for one in known], file, subject, python)
        to_stderr(f"running the job on {target}")
        found = diagnose_job(watched, subject, file, again, to_stderr)
    document, ending = found.document, Ending(outputs)
    with ending:  # Ctrl-C while the new scenario is tried does not cost the diagnosis
        if keep is not None:
            document = replace(document, kept=_kept(keep, parent, found, subject, runtime, store))
    ending.conclude(summarise_diagnosis(document), {json_file: document})


def _kept(
    name: str, parent: Path, found: "Diagnosed", command: OwnCommand, runtime: str, store: Store
) -> str:
    """It is run once, since a scenario that does not reproduce is worth nothing."""
    from harness.incidents.keeping import keep
    from harness.reproduce.reproducer import Reproducer

    target = found.document.target
    if found.document.exit_code != 1:
        return "nothing, for want of a finding"
    try:
        kept = keep(name, parent, found, command)
    except (InputError, OSError) as error:
        return f"nothing: {error}"
    to_stderr(f"wrote {kept.folder}, and running it")
    words = ["ddp-harness", "run", name, "--target", target, "--scenarios", str(parent)]
    again = pasteable([*words, *["--runtime", runtime] * (runtime != "auto")])
    try:
        (entry,) = catalogue.load(kept.folder / catalogue.DECLARATION)
        with closing(Reproducer(target, runtime, [entry], store, to_stderr)) as reproducer:
            result = reproducer.judge(entry)
    except HarnessError as error:
        return f"{kept}, which could not be run: {error}"
    return f"{kept}, which `{again}` finds {result.verdict.value}: {result.reason}"
