"""`ddp-harness run`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import completion, own_fix
from harness.cli.ending import Ending
from harness.cli.options import JsonFile, Runtime, ScenarioFolders
from harness.cli.outputs import HtmlFile, JunitFile, MarkdownFile, Outputs
from harness.core.errors import InputError
from harness.host import paths
from harness.host.progress import to_stderr
from harness.reports import text
from harness.reports.printable import printable
from harness.reports.report import Report
from harness.reports.run_table import terms_of
from harness.reports.summary import summarise, with_trouble
from harness.reports.terminal import COLOURS
from harness.reports.terms import TERMS
from harness.reproduce import gpu_runs
from harness.reproduce.reproducer import Reproducer
from harness.results.document import ResultsFile, ShardEntry
from harness.results.result import Status
from harness.results.times import costs_of, may_be_skipped
from harness.results.writer import ResultsWriter
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from harness.scenario.devices import CUDA_REFERENCE, REFERENCE
from harness.scenario.sharding import Shard, parse_shard
from harness.targets import places_of

if TYPE_CHECKING:
    from rich.console import Console


def run(
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]...", autocompletion=completion.ids, help="Default: every scenario."
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="T",
            autocompletion=completion.targets,
            help="What to run them on. stack:NAME+PACKAGE=VERSION swaps a package. Default: "
            f"{REFERENCE}; {CUDA_REFERENCE} with --device cuda, or for GPU scenarios alone.",
        ),
    ] = None,
    runtime: Runtime = "auto",
    device: Annotated[
        str, typer.Option(metavar="D", help="cpu, or cuda: NCCL, with a GPU a rank.")
    ] = "cpu",
    only_gpu: Annotated[
        bool, typer.Option("--only-gpu", help="Only the scenarios that need a GPU.")
    ] = False,
    record: Annotated[
        bool, typer.Option("--record", help=f"Note those that ran on a GPU in {gpu_runs.FILE}.")
    ] = False,
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Make each run N times.")] = 1,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Only part I of N, for `merge` to join.")
    ] = None,
    shard_times: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Balance the shards by the times in these results."),
    ] = None,
    json_file: JsonFile = None,
    junit: JunitFile = None,
    markdown: MarkdownFile = None,
    html: HtmlFile = None,
    folders: ScenarioFolders = None,
    shm_size: own_fix.ShmSize = None,
    memory: own_fix.Memory = None,
    memory_swap: own_fix.MemorySwap = None,
    pids_limit: own_fix.PidsLimit = None,
    cpus: own_fix.Cpus = None,
    ulimit: own_fix.Ulimits = None,
    cap_add: own_fix.CapAdd = None,
    user: own_fix.User = None,
    tmpfs: own_fix.Tmpfs = None,
    security_opt: own_fix.SecurityOpt = None,
    env: own_fix.Env = None,
) -> None:
    outputs = Outputs(json=json_file, junit=junit, markdown=markdown, html=html)
    outputs.claim(
        shard_times,
        *catalogue.places_of(folders),
        *(p for one in target or () for p in places_of(one)),
    )
    if target and len(target) > 1:
        raise InputError("run takes one --target", "Run it once for each, or use pytest.")
    part = None if shard is None else parse_shard(shard)
    entries = catalogue.named(ids or (), folders or ())
    fix = own_fix.OwnFix(
        shm_size=shm_size,
        memory=memory,
        memory_swap=memory_swap,
        pids_limit=pids_limit,
        cpus=cpus,
        ulimit=ulimit,
        cap_add=cap_add,
        user=user,
        tmpfs=tmpfs,
        security_opt=security_opt,
        env=env,
    )
    if fix:
        fix.check(named=bool(ids), recorded=record)
        entries = [fix.added_to(entry) for entry in entries]
    on_gpu = [entry for entry in entries if gpus_of(entry.scenario)]
    if (only_gpu or record) and not on_gpu:
        raise InputError(
            "none of these scenarios needs a GPU", "`ddp-harness list` shows which do."
        )
    entries = on_gpu if only_gpu else entries
    store = Store(paths.new_invocation_folder(Path.cwd()))
    default = CUDA_REFERENCE if device == "cuda" or entries == on_gpu else REFERENCE
    name = target[0] if target else default
    # It is told of every shard's scenarios, so that each shard probes the target alike.
    reproducer = Reproducer(name, runtime, entries, store, to_stderr, device=device, record=record)
    mine, label = _share(entries, part, shard_times, reproducer.target.name)
    by_id, console = {entry.scenario.id: entry for entry in mine}, outputs.console()
    copy, ending = store.folder / "results.json", Ending(outputs)
    writer = ResultsWriter(reproducer.document(), [*by_id], shard=label, file=json_file, copy=copy)
    untried: list[str] = []
    told: set[str] = set()
    with (
        ending,
        closing(reproducer),
        closing(reproducer.judge_all(mine, repeat)) as results,
        console.status(writer.progress, spinner="line") as spinner,
    ):
        writer.checkpoint()
        for result in results:
            writer.add(alone := reproducer.document(result))
            untried += [result.id] if fix and own_fix.why_untried(result) else []
            _print_result(alone, by_id[result.id], console, fix)
            _print_new_terms(alone, told, console)
            spinner.update(writer.progress)
            if len(mine) > 1 and not console.is_terminal:
                to_stderr(writer.progress)
    not_tried = f"your fix was not tried on {', '.join(sorted(untried))}" if untried else None
    document = writer.finish(ending.reason or not_tried)
    report = summarise([document])
    # Skips that are saved nowhere never reach `merge`, and could be all that there is.
    if report.status == Status.SKIP and document.scenarios and json_file is None:
        report = with_trouble(report, text.nothing_judged(document.target.name))

    def show(report: Report) -> None:
        _print_end(document, report.status, console)
        if store.folder.exists():
            console.out(f"records: {store.folder.relative_to(Path.cwd())}")

    ending.conclude(report, {json_file: document}, show=show)


def _share(
    entries: Sequence[catalogue.LoadedScenario],
    shard: Shard | None,
    times: Path | None,
    target: str,
) -> tuple[Sequence[catalogue.LoadedScenario], ShardEntry | None]:
    if shard is None:
        return entries, None
    costs = costs_of([entry.scenario for entry in entries], times)
    mine = shard.share(costs, {e.scenario.id for e in entries if may_be_skipped(e.scenario, times)})
    label = ShardEntry(**vars(shard), selection=tuple(costs), targets=(target,))
    return [entry for entry in entries if entry.scenario.id in mine], label


def _print_end(document: ResultsFile, status: Status, console: "Console") -> None:
    if document.scenarios:
        console.out(text.tally([entry.verdict.value for entry in document.scenarios]))
    if document.incomplete:
        console.out(printable(f"incomplete: {document.incomplete}"), style="bold red")
    elif status == Status.SKIP:
        console.out(text.LEFT_TO_MERGE, style="yellow")
    elif set(document.statuses) <= {Status.SKIP}:
        console.out(text.nothing_judged(document.target.name), style="bold red")


def _print_new_terms(results: ResultsFile, told: set[str], console: "Console") -> None:
    terms = terms_of(results.scenarios)
    if results.target.name.startswith("stack:"):
        terms["stack"] = TERMS["stack"]
    if lines := [
        f"  ({term} = {meaning})\n" for term, meaning in terms.items() if term not in told
    ]:
        console.out("".join(lines), style="dim")
    told.update(terms)


def _print_result(
    results: ResultsFile, entry: catalogue.LoadedScenario, console: "Console", fix: own_fix.OwnFix
) -> None:
    (result,) = results.scenarios
    status = results.status_of(result)
    console.out(text.headline(result, results.target.name), style=f"bold {COLOURS[status]}")
    console.out(printable("\n".join(text.details(result))))
    if status.is_problem:
        # The message ends with the command that runs it again.
        message = text.failure_message(results, result, entry)
        console.out("\n" + printable(f"{message} {fix}".rstrip()))
    if fix and (why := own_fix.why_untried(result)):
        console.out(f"  your fix was not tried, since {why}", style="bold")
    console.out("")
