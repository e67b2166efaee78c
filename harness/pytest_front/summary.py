"""Gathers verdicts where the terminal is, which under xdist is not where they are reached."""

import re
from collections.abc import Generator, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import pytest

from harness.host.paths import new_invocation_folder
from harness.pytest_front.places import Place, folder_of, place_of

if TYPE_CHECKING:
    from harness.pytest_front.record_transfer import Receiver, Sender

NAME = "ddp-harness-summary"
# On a scenario's item, and from there on its reports.
ATTRIBUTE = "ddp_harness"
# The id of the test that has the gate's checks of the image itself.
IMAGE = "image"
# On a worker's report, until the controller has taken them off.
_PARCEL, _PLAN = "ddp_harness_records", "ddp_harness_plan"
# Of a test that has not begun, xdist's controller knows nothing but its id.
_SCENARIO = re.compile(r"(?:.*/)?(?:scenario\.py)?::[a-z0-9-]+\[.+\]")
_MOST_CHARACTERS = 100_000


class Judgement(TypedDict, total=False):
    """Plain JSON: anything else crashes an xdist worker, and can turn a failure into exit 0."""

    id: str
    target: str
    # The rest is there once the scenario has a verdict.
    verdict: str
    status: str
    headline: str
    details: list[str]
    # Then one that has no details is told of with the rest, in the gate's own summary.
    is_gate: bool
    # Whether it keeps its target from having had nothing judged.
    counts: bool
    # With --json or in a gate, the text of a results file that has this scenario alone.
    results: str


class Plan(TypedDict):
    """With --shard or --json: each target's scenarios, in all shards and in this one."""

    selection: dict[str, list[str]]
    share: dict[str, list[str]]
    # Tests were selected, and all fell to other shards.
    is_spare: bool


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self.plan: Plan | None = None
        self._config = config
        self._is_worker = hasattr(config, "workerinput")
        self._place: Place | None = getattr(config, "workerinput", {}).get(ATTRIBUTE)
        self._places: dict[str, Place] = {}
        # By test, and under --dist each by worker too.
        self._scenarios: dict[tuple[str, str], Judgement] = {}
        self._collected: set[str] = set()
        self._ended: set[str] = set()
        self._complaints: list[str] = []
        self._has_begun = False

    @cached_property
    def records_folder(self) -> Path:
        """One for each place, so that its workers share the runs that they have in common."""
        working_folder = self._config.invocation_params.dir
        if not self._place:
            return new_invocation_folder(working_folder)
        return folder_of(self._place, working_folder)

    @cached_property
    def sender(self) -> "Sender | None":
        if not (self._place and self._place["is_remote"]):
            return None
        from harness.pytest_front.record_transfer import Sender

        return Sender(self.records_folder, self._config.rootpath.resolve(), self._place)

    @cached_property
    def _receiver(self) -> "Receiver":
        from harness.pytest_front.record_transfer import Receiver

        return Receiver(self.records_folder)

    def complain(self, message: str) -> None:
        """Fails the session, and says why at its end."""
        self._complaints.append(message)

    def judgement_of(self, report: pytest.TestReport) -> Judgement:
        return self._scenarios.get(self._key(report), {})

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        place = place_of(spec, self.records_folder, self._config.rootpath)
        node.workerinput[ATTRIBUTE] = self._places.setdefault(str(spec), place)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        scenarios = set(filter(_SCENARIO.fullmatch, ids))
        if scenarios and not self._collected and any(one["name"] for one in self._places.values()):
            self._hold_records()
        self._collected |= scenarios

    def _hold_records(self) -> None:
        """Against another invocation's clearing up, since no worker may write at their top."""
        from harness.core.errors import HarnessError
        from harness.runner import retention

        try:
            retention.begin(self.records_folder, retention.bounds())
        except (HarnessError, OSError) as error:
            self.complain(f"the records cannot be kept: {error}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.plan = self.plan or getattr(node, "workeroutput", {}).get(_PLAN)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self._has_begun = True
        self._collected.update(item.nodeid for item in session.items if hasattr(item, ATTRIBUTE))
        if self.plan and hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_PLAN] = self.plan

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not hasattr(item, ATTRIBUTE):
            return report
        setattr(report, ATTRIBUTE, judged := dict(getattr(item, ATTRIBUTE)))
        if isinstance(report.longrepr, tuple):  # a skip, which would name a file of the worker's
            report.longrepr = (item.location[0], 1, report.longrepr[2])
        if self._is_worker and self.plan and not self._scenarios:
            setattr(report, _PLAN, self.plan)
        if self.sender and report.when == "call":
            setattr(report, _PARCEL, self.sender.parcel(f"{judged} {report.longreprtext}"))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._ended.add(report.nodeid)
        if not hasattr(report, ATTRIBUTE):
            return
        judged: Judgement = getattr(report, ATTRIBUTE)
        self._scenarios[self._key(report)] = judged
        if node := getattr(report, "node", None):
            place = self._places[str(node.gateway.spec)]["name"]
            self.plan = vars(report).pop(_PLAN, self.plan)
            if place and "headline" in judged:
                judged["headline"] += f" on {place}"
            if _PARCEL in vars(report):
                self._receive(vars(report).pop(_PARCEL), place)

    def _receive(self, parcel: object, place: str) -> None:
        try:
            self._receiver.unpack(parcel, place)
        except (ValueError, OSError) as error:
            self.complain(f"records from {place} were not kept: {error}")

    def _key(self, report: pytest.TestReport) -> tuple[str, str]:
        node = getattr(report, "node", None)
        is_each = self._config.getoption("dist", None) == "each"
        return report.nodeid, node.gateway.id if node and is_each else ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_spare = self.plan is not None and self.plan["is_spare"]
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and is_spare:
            session.exitstatus = pytest.ExitCode.OK
        # Not exit 5, "no tests collected", which many CI scripts let pass.
        if session.exitstatus == pytest.ExitCode.OK and self._problems():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if not session.testsfailed and (problems := self._problems()):
            self._report_error(session, "\n".join(problems))

    def _report_error(self, session: pytest.Session, message: str) -> None:
        """Or --junitxml and pytest's last line would be green. --lf has no such test to run."""
        from harness.reports.printable import printable

        plugins, name = self._config.pluginmanager, "ddp-harness"
        others = [*filter(None, map(plugins.get_plugin, ("lfplugin", "stepwiseplugin")))]
        text = printable(message[:_MOST_CHARACTERS])
        session.testscollected += 1
        for phase, outcome, why in (("setup", "failed", text), ("teardown", "passed", None)):
            report = pytest.TestReport(name, (name, None, name), {}, outcome, why, phase)  # type: ignore[arg-type]
            plugins.subset_hook_caller("pytest_runtest_logreport", others)(report=report)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        problems = self._problems()
        if not (self._scenarios or problems):
            return
        from harness.reports.printable import printable
        from harness.reports.text import tally

        def write(*lines: str, **style: bool) -> None:
            terminalreporter.write_line(printable("\n".join(lines)[:_MOST_CHARACTERS]), **style)

        terminalreporter.section("ddp-harness")
        results = [judged for _, judged in sorted(self._scenarios.items()) if "verdict" in judged]
        for judged in (one for one in results if one["details"] or not one.get("is_gate")):
            colour = {"pass": "green", "skip": "yellow"}.get(judged["status"], "red")
            write(judged["headline"], bold=True, **{colour: True})
            write(*judged["details"])
        if results:
            write(tally([judged["verdict"] for judged in results]))
        gates = [one for one in results if one.get("is_gate") and "results" in one]
        for target in dict.fromkeys(one["target"] for one in gates):
            from harness.pytest_front.gate_closing import closing_lines

            write(
                "", *closing_lines(target, [g["results"] for g in gates if g["target"] == target])
            )
        for problem in problems:
            write(problem, bold=True, red=True)
        if self.records_folder.exists():
            write(f"records: {self.records_folder.relative_to(self._config.invocation_params.dir)}")

    def _problems(self) -> list[str]:
        if self._is_worker or not self._has_begun or is_dry_run(self._config):
            return []
        problems = [*dict.fromkeys(self._complaints), *self._nothing_judged()]
        # xdist exits 0 without them if a worker dies while collecting, and is not restarted.
        if lost := sorted(name.partition("::")[2] for name in self._collected - self._ended):
            problems.append(f"incomplete: no verdict on {', '.join(lost)}")
        return problems

    def _nothing_judged(self) -> Iterable[str]:
        """Each target counts alone, or one on which nothing ran would pass beside another."""
        if not self._scenarios:
            return []
        from harness.pytest_front.options import is_left_to_merge
        from harness.reports.text import nothing_judged

        ran: dict[str, bool] = {}
        for (_, worker), judged in self._scenarios.items():
            where = judged["target"] + (worker and f" by {worker}")
            ran[where] = ran.get(where, False) or judged.get("counts", False)
        idle = sorted(where for where in ran if not ran[where])
        return [] if is_left_to_merge(self._config) else map(nothing_judged, idle)


def is_dry_run(config: pytest.Config) -> bool:
    options = ("collectonly", "setuponly", "setupplan", "showfixtures", "markers", "help")
    return any(config.getoption(name, False) for name in options)


def summary_of(config: pytest.Config) -> Summary:
    summary = config.pluginmanager.get_plugin(NAME)
    assert isinstance(summary, Summary)
    return summary
