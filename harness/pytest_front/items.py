"""A test item for each scenario on each target."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from harness import catalogue, targets
from harness.errors import HarnessError, InputError
from harness.model.cases import gpus_of, needs_of
from harness.model.result import Status
from harness.progress import to_stderr
from harness.pytest_front.summary import Judgement, Summary
from harness.reports import text
from harness.session import Session
from harness.store import Store

_MARKERS = {
    "torch": "a ddp-harness scenario that needs torch",
    "mpi": "a ddp-harness scenario that needs MPI",
    "gpu": "a ddp-harness scenario that needs a GPU",
    "stand_in": "a ddp-harness scenario in which library calls stand in for hardware",
}
_SESSIONS = pytest.StashKey[dict[str, Session]]()


def check_options(config: pytest.Config) -> None:
    try:
        for target in _targets(config):
            _new_session(config, target, []).close()
    except HarnessError as error:
        raise pytest.UsageError(f"{error.cause}\n{error.way_out}") from None


def collect_declaration(path: Path, parent: pytest.Collector) -> pytest.Collector:
    if _SESSIONS not in parent.config.stash:
        parent.config.stash[_SESSIONS] = {}
        # Only now, so that a project with no scenarios does not get these common names.
        for name, meaning in _MARKERS.items():
            parent.config.addinivalue_line("markers", f"{name}: {meaning}")
    return Declaration.from_parent(parent, path=path)


class Declaration(pytest.File):
    def collect(self) -> Iterator["ScenarioItem"]:
        try:
            entries = catalogue.load(self.path.resolve())
        except InputError as error:
            raise self.CollectError(f"{error.cause}\n{error.way_out}") from None
        for entry in entries:
            for target in _targets(self.config):
                name = f"{entry.scenario.id}[{target}]"
                yield ScenarioItem.from_parent(self, name=name, entry=entry, target=target)


class ScenarioItem(pytest.Item):
    def __init__(self, *, entry: catalogue.Entry, target: str, **node: Any) -> None:
        super().__init__(**node)
        self.entry = entry
        self.target = target
        self.ddp_harness = Judgement(target=target)
        scenario = entry.scenario
        applies = {
            "ddp_scenario": True,
            "torch": "torch" in needs_of(scenario),
            "mpi": "mpi" in needs_of(scenario),
            "gpu": gpus_of(scenario) > 0,
            "stand_in": scenario.stand_in,
        }
        for marker in filter(applies.get, applies):
            self.add_marker(marker)

    def runtest(self) -> None:
        result = self._harness_session().judge(self.entry)
        self.ddp_harness = Judgement(
            target=self.target,
            verdict=result.verdict.value,
            status=result.status.value,
            headline=text.headline(result),
            details=text.details(result),
        )
        self.user_properties.append(("verdict", result.verdict.value))
        if result.status == Status.SKIP:
            pytest.skip(f"{result.verdict.value}: {result.reason}")
        if result.status != Status.PASS:
            pytest.fail(text.failure_message(result, self.entry), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, HarnessError | OSError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _harness_session(self) -> Session:
        sessions = self.config.stash[_SESSIONS]
        if self.target not in sessions:
            entries = [item.entry for item in self.session.items if isinstance(item, ScenarioItem)]
            sessions[self.target] = _new_session(self.config, self.target, entries)
            self.config.add_cleanup(sessions[self.target].close)
        return sessions[self.target]


def _targets(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(config.getoption("ddp_target") or [targets.DEFAULT]))


def _new_session(config: pytest.Config, target: str, entries: list[catalogue.Entry]) -> Session:
    summary = config.pluginmanager.get_plugin("ddp-harness-summary")
    assert isinstance(summary, Summary)
    runtime = config.getoption("ddp_runtime") or "auto"
    store = Store(summary.records_folder)
    return Session(target, runtime, entries, store, partial(_show_progress, config))


def _show_progress(config: pytest.Config, message: str) -> None:
    capture = config.pluginmanager.get_plugin("capturemanager")
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        if terminal and not hasattr(config, "workerinput"):
            terminal.write_line(f"ddp-harness: {message}")
            terminal.flush()
        else:
            to_stderr(message)  # an xdist worker shares the terminal's standard error
