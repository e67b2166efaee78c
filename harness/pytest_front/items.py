"""A test item for each scenario on each target."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import pytest

from harness.core.errors import HarnessError, InputError
from harness.pytest_front.judges import COLLECTED, Judge, new_judge
from harness.pytest_front.markers import markers_of, register_markers
from harness.pytest_front.options import targets_of
from harness.pytest_front.orphans import interrupted_if_orphaned
from harness.pytest_front.summary import IMAGE, Judgement, summary_of
from harness.reports.printable import printable
from harness.results.result import Status
from harness.scenario import catalogue

_JUDGES = pytest.StashKey[dict[str, Judge]]()
# The tests of every shard, so that a verdict is the same in whichever shard it is reached.
SELECTED = pytest.StashKey[list[pytest.Item]]()


def collect_declaration(path: Path, parent: pytest.Collector) -> pytest.Collector:
    if _JUDGES not in parent.config.stash:
        parent.config.stash[_JUDGES] = {}
        # Only now, so that a project with no scenarios does not get these common names.
        register_markers(parent.config)
    return Declaration.from_parent(parent, path=path)


class Declaration(pytest.File):
    def collect(self) -> Iterator["ScenarioItem"]:
        try:
            entries = catalogue.load(self.path.resolve())
        except InputError as error:
            raise self.CollectError(printable(f"{error.cause}\n{error.way_out}")) from None
        self.config.stash.setdefault(COLLECTED, []).extend(entries)
        for entry in entries:
            for target in targets_of(self.config):
                name = f"{entry.scenario.id}[{target}]"
                yield ScenarioItem.from_parent(self, name=name, entry=entry, target=target)


def image_items(session: pytest.Session, items: Sequence[pytest.Item]) -> list[pytest.Item]:
    """Naming single scenarios leaves the checks out, as the command's --only does."""
    folders = {item.path.parent.resolve() for item in items if isinstance(item, ScenarioItem)}
    config = session.config
    given = [config.invocation_params.dir / arg.partition("::")[0] for arg in config.args]
    if not folders or all({path, path.parent} & folders for path in map(Path.resolve, given)):
        return []
    return [
        JudgedItem.from_parent(session, name=f"{IMAGE}[{target}]", entry=None, target=target)
        for target in targets_of(config)
    ]


class JudgedItem(pytest.Item):
    """With no `entry`, the gate's checks of the image itself."""

    def __init__(self, *, entry: catalogue.LoadedScenario | None, target: str, **node: Any) -> None:
        super().__init__(**node)
        self.entry = entry
        self.target = target
        self.ddp_harness = Judgement(id=entry.scenario.id if entry else IMAGE, target=target)
        self.add_marker("ddp_scenario")

    def runtest(self) -> None:
        with interrupted_if_orphaned(self.config):
            judged, message = self._judge().judge(self.entry, self._following())
        self.ddp_harness.update(self._for_the_controller(judged))
        message = self._shown(message)
        self.user_properties.append(("verdict", self.ddp_harness["verdict"]))
        if self.ddp_harness["status"] == Status.SKIP:
            pytest.skip(message)
        if self.ddp_harness["status"] != Status.PASS:
            pytest.fail(message, pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, HarnessError | OSError):
            return printable(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _following(self) -> Iterator[catalogue.LoadedScenario]:
        """Up to the next test of another kind, which could change the folder or the environment."""
        if hasattr(self.config, "workerinput"):  # it cannot know which will be its own
            return
        later = self.session.items[self.session.items.index(self) + 1 :]
        yield from self._will_be_judged(takewhile(lambda item: isinstance(item, JudgedItem), later))

    def _will_be_judged(self, items: Iterable[pytest.Item]) -> list[catalogue.LoadedScenario]:
        """The scenarios among `items` that are on this target, and that no marker may excuse."""
        return [
            item.entry
            for item in items
            if isinstance(item, ScenarioItem)
            and item.target == self.target
            and not any(map(item.get_closest_marker, ("skip", "skipif", "xfail")))
        ]

    def _for_the_controller(self, judged: Judgement) -> Judgement:
        results = judged.pop("results", None)
        if results and (judged.get("is_gate") or self.config.getoption("ddp_json") is not None):
            judged["results"] = self._relocated(results)
        judged["headline"] = self._shown(judged["headline"])
        judged["details"] = [self._shown(line) for line in judged["details"]]
        return judged

    def _shown(self, text: str) -> str:
        """Printable, since half a surrogate pair would crash an xdist worker."""
        return printable(self._relocated(text))

    def _relocated(self, text: str) -> str:
        sender = summary_of(self.config).sender
        return (
            sender.relocated(text, self.entry.path if self.entry else self.path) if sender else text
        )

    def _judge(self) -> Judge:
        judges = self.config.stash[_JUDGES]
        if self.target not in judges:
            items = self.config.stash.get(SELECTED, self.session.items)
            entries = [item.entry for item in items if isinstance(item, ScenarioItem)]
            selection = self._will_be_judged(items)
            has_image = any(isinstance(item, JudgedItem) and not item.entry for item in items)
            judges[self.target] = new_judge(self.config, self.target, entries, selection, has_image)
        return judges[self.target]


class ScenarioItem(JudgedItem):
    entry: catalogue.LoadedScenario

    def __init__(self, *, entry: catalogue.LoadedScenario, target: str, **node: Any) -> None:
        super().__init__(entry=entry, target=target, **node)
        for marker in markers_of(entry.scenario, self.config):
            self.add_marker(marker)
        if entry.scenario.stand_in:
            self.user_properties.append(("stand_in", printable(entry.scenario.stand_in)))
