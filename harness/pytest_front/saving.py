"""`--json`: a results file for each target, as `run` writes it, kept up after each scenario."""

import os
from dataclasses import replace

import pytest

from harness.core.errors import HostError, InputError, one_line
from harness.host import output
from harness.pytest_front.options import shard_of, shard_times_of, targets_of
from harness.pytest_front.summary import IMAGE, Judgement, Summary
from harness.results import destination, merging
from harness.results.document import ResultsFile, ScenarioEntry, ShardEntry
from harness.results.reading import results_in
from harness.results.result import Verdict
from harness.results.results_file import to_json
from harness.results.writer import ResultsWriter
from harness.targets import places_of

_FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
_LOST = "a test ended in an error, or its worker was lost"


class Saver:
    """Its hooks follow those of the summary, which it reads."""

    def __init__(self, config: pytest.Config, summary: Summary) -> None:
        self._config = config
        self._summary = summary
        self._files = _claimed(config)
        self._writers = {
            target: ResultsWriter(merging.unprobed(target), file=file)
            for target, file in self._files.items()
        }
        self._tests: dict[tuple[str, str], str] = {}
        self._troubles: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        for target in self._files:
            self._writer(target).checkpoint()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._troubles.append(f"pytest could not collect {one_line(report.nodeid)}")

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        judged = self._summary.judgement_of(report)
        if report.failed and report.nodeid.startswith(f"::{IMAGE}[") and "results" not in judged:
            self._troubles.append(_LOST)  # no scenario is pending for it
        if report.when == "teardown" or judged.get("target") not in self._files:
            return
        try:
            piece = _piece(judged, report)
        except ValueError as error:
            self._summary.complain(f"{report.nodeid} has no valid result: {one_line(error)}")
            return
        if piece:
            self._keep(piece, judged["target"], judged["id"], report.nodeid)

    def _keep(self, piece: ResultsFile, target: str, name: str, test: str) -> None:
        if self._tests.setdefault((target, name), test) == test:
            self._writer(target).add(piece)
        else:
            trouble = f"two scenarios have the id {name}, and a results file holds only one"
            self._troubles.append(trouble)
            self._summary.complain(f"{trouble}. Give each an id of its own.")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus not in _FINISHED or session.shouldfail or self._summary.plan is None:
            self._troubles.append(f"pytest stopped early, with exit {int(session.exitstatus)}")
        for target, file in self._files.items():
            writer = self._writer(target)
            results = writer.finish("; ".join(self._troubles) or (_LOST if writer.pending else ""))
            try:
                destination.write_final(file, to_json(results), is_whole=not results.incomplete)
            except (HostError, BrokenPipeError) as error:
                self._summary.complain(str(error))

    def _writer(self, target: str) -> ResultsWriter:
        """Brought up to date with the plan, which under xdist comes with the first report."""
        writer, plan = self._writers[target], self._summary.plan
        writer.wanted = plan["share"].get(target, []) if plan else []
        if self._config.getoption("ddp_shard") is not None:
            selection = tuple(plan["selection"].get(target, []) if plan else [])
            part = vars(shard_of(self._config))
            writer.shard = ShardEntry(**part, selection=selection, targets=tuple(self._files))
        return writer


def _claimed(config: pytest.Config) -> dict[str, str]:
    pattern = config.getoption("ddp_json")
    if output.is_standard_output(pattern):
        raise InputError("standard output is pytest's own", "Give --json a file.")
    if config.getoption("dist", None) == "each":
        cause = "--dist each judges a scenario several times, and --json holds it once"
        raise InputError(cause, "Run pytest once for each host, or leave out --json.")
    folder = config.invocation_params.dir
    names = destination.files_by_target(pattern, targets_of(config))
    files = {target: str(folder / name) for target, name in names.items()}
    profile, baseline = map(config.getoption, ("ddp_profile", "ddp_baseline"))
    given = [arg.partition("::")[0] for arg in config.args]
    # With no argument pytest collects the working folder, where the results usually go too.
    tests = [path for name in given if (path := folder / name) != folder]
    places = [place for target in files for place in places_of(target)]
    inputs = [baseline and folder / baseline, folder / "scenarios", config.inipath, *tests, *places]
    outputs = [("--json", file) for file in files.values()]
    junit = config.getoption("xmlpath", None)
    if junit and os.path.realpath(folder / junit) in map(os.path.realpath, files.values()):
        raise InputError(
            f"--junitxml and --json are both {junit}", "Give --json a file of its own."
        )
    destination.claim(outputs, [*inputs, shard_times_of(config)], profile and folder / profile)
    return files


def _piece(judged: Judgement, report: pytest.TestReport) -> ResultsFile | None:
    target = judged["target"]
    if "results" in judged:
        return results_in(judged["results"])
    if report.skipped and "verdict" not in judged and not hasattr(report, "wasxfail"):
        reason = "a marker or a plugin skipped its test"
        entry = ScenarioEntry(id=judged["id"], verdict=Verdict.UNSUPPORTED, reason=reason, runs=())
        return replace(merging.unprobed(target), scenarios=(entry,))
    return None
