"""What judges an item: the scenario's own cases or, with a profile, the gate."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import pytest

from harness.core.errors import HarnessError, InputError
from harness.host.progress import line_of, to_stderr
from harness.pytest_front.options import device_of, shard_of, shard_times_of, targets_of
from harness.pytest_front.places import has_other_places
from harness.pytest_front.scenario_items import ScenarioItems
from harness.pytest_front.summary import Judgement, is_dry_run, summary_of
from harness.reports.exits import explained
from harness.reports.printable import printable
from harness.reproduce.reproducer import Reproducer
from harness.results.times import times_in
from harness.runner.runners import Runners
from harness.runner.store import Store
from harness.runtimes import check_name
from harness.scenario.catalogue import LoadedScenario, built_in

_GATE_OPTIONS: tuple[str, ...] = ("select", "set", "baseline", "ranks", "workers", "batch-bytes")
_GATE_OPTIONS += ("python", "require", "strict", "memory-growth", "memory-floor")
# Every scenario that pytest has loaded, whether selected or not.
COLLECTED = pytest.StashKey[list[LoadedScenario]]()


class Judge(Protocol):
    def judge(self, entry: Any, following: Iterable[LoadedScenario]) -> tuple[Judgement, str]:
        """Returns the message for a skip or a failure too. It may start those `following`.

        `entry` is a LoadedScenario or, in a gate, None for the image itself.
        """


def check_options(config: pytest.Config) -> None:
    try:
        if config.getoption("ddp_json") is not None and not is_dry_run(config):
            from harness.pytest_front.saving import Saver

            config.pluginmanager.register(Saver(config, summary_of(config)))
        shard_of(config)
        if times := shard_times_of(config):
            times_in(times)
        check_name(config.getoption("ddp_runtime") or "auto")
        targets = targets_of(config)
        # An image or an environment need not be here if the workers are elsewhere.
        for target in () if has_other_places(config) else targets:
            new_judge(config, target, [], [])
    except (HarnessError, OSError) as raised:
        error = explained(raised)
        words = f"{error.cause}\n{error.way_out}" if isinstance(error, HarnessError) else str(error)
        raise pytest.UsageError(printable(words)) from None


def new_judge(
    config: pytest.Config,
    target: str,
    entries: Sequence[LoadedScenario],
    selection: Sequence[LoadedScenario],
    has_image: bool = False,
) -> Judge:
    """`entries` are selected on any target, and `selection` will be judged on this one."""
    runtime = config.getoption("ddp_runtime") or "auto"
    store = Store(summary_of(config).records_folder)
    progress = partial(_show_progress, config)
    device, record = device_of(config), bool(config.getoption("ddp_record"))
    if config.getoption("ddp_profile") is None:
        for name in _GATE_OPTIONS:
            if config.getoption(f"--ddp-{name}") is not None:
                raise InputError(f"--{name} is for the gate", "Give a --profile too.")
        reproducer = Reproducer(
            target, runtime, entries, store, progress, device=device, record=record
        )
        judge = ScenarioItems(reproducer)
        config.add_cleanup(judge.close)
        return judge
    if device != "cpu" or record:
        way_out = "Leave out --device and --record, or --profile."
        raise InputError("the gate's own workloads run on CPU only", way_out)

    from harness.checks.observation import CHECKS
    from harness.gate.gate import Gate
    from harness.gate.options import read_options
    from harness.gate.selection import left_out
    from harness.pytest_front.gate_items import GateItems

    def path(option: str) -> Path:
        """As it was typed, unless a test has changed the working folder since."""
        folder, typed = config.invocation_params.dir, Path(config.getoption(option))
        return typed if folder == Path.cwd() else folder / typed

    if config.getoption("ddp_profile") == "-":
        raise InputError("pytest keeps standard input to itself", "Give --profile a file.")
    options = read_options(
        path("ddp_profile"),
        select=config.getoption("ddp_select"),
        settings=config.getoption("ddp_set") or (),
        baseline=None if config.getoption("ddp_baseline") is None else path("ddp_baseline"),
        ranks=config.getoption("ddp_ranks"),
        workers=config.getoption("ddp_workers"),
        batch_bytes=config.getoption("ddp_batch_bytes"),
        python=config.getoption("ddp_python"),
        require=config.getoption("ddp_require") or (),
        strict=bool(config.getoption("ddp_strict")),
        memory_growth=config.getoption("ddp_memory_growth"),
        memory_floor=config.getoption("ddp_memory_floor"),
        runtime=runtime,
    )
    # As with the command's --only, the whole catalogue is probed for, and its symptoms recognised.
    by_id = {entry.scenario.id: entry for entry in [*built_in(), *config.stash.get(COLLECTED, [])]}
    known = [by_id[name] for name in sorted(by_id)]
    runners = Runners(target, runtime, known, store, progress, options.profile.scheduling)
    config.add_cleanup(runners.close)
    gate = Gate(runners, known, selection, options, progress=lambda _: None)
    config.add_cleanup(gate.close)
    chosen = [*(one.scenario.id for one in selection), *(CHECKS if has_image else ())]
    return GateItems(target, gate, left_out(known, chosen))


def _show_progress(config: pytest.Config, message: str) -> None:
    message = printable(message)
    capture = config.pluginmanager.get_plugin("capturemanager")
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        if terminal and not hasattr(config, "workerinput"):
            terminal.write_line(line_of(message))
            terminal.flush()
        else:
            to_stderr(message)  # an xdist worker shares the terminal's standard error
