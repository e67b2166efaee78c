"""Results as plain text, for the command and for pytest alike."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness.core.words import pasteable
from harness.diagnosis.outcome import Outcome, reproducing_outcome
from harness.reports.labels import STAND_IN
from harness.reports.run_table import clipped, run_table
from harness.results.document import ResultsFile, RunEntry, ScenarioEntry
from harness.scenario.catalogue import LoadedScenario, is_built_in
from harness.scenario.remedies import failure_of
from harness.scenario.symptom import WrongResult, describe

_WRONG_IN_ANOTHER_WAY = ("fault", Outcome.WRONG_RESULT)
LEFT_TO_MERGE = "this shard judged nothing; `ddp-harness merge` gives the verdict of them all"


def headline(result: ScenarioEntry, target: str) -> str:
    place = f"{target}, {result.runtime}" if result.runtime else target
    return (
        f"{result.id}: {result.verdict.value} ({f'{STAND_IN}; ' if result.stand_in else ''}{place})"
    )


def details(result: ScenarioEntry) -> list[str]:
    """The reason, then each case's outcome with the line that it rests on."""
    return [f"  {line}" for line in (result.reason, *run_table(result))]


def nothing_judged(target: str) -> str:
    return f"no scenario was judged on {target}, which is not a success"


def tally(verdicts: Sequence[str]) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())


def failure_message(results: ResultsFile, result: ScenarioEntry, entry: LoadedScenario) -> str:
    """What was expected, what was seen, where the whole record is, and how to run it again."""
    lines, on_reference = [headline(result, results.target.name)], results.is_reference_of(result)
    if run := _culprit(result, entry, on_reference):
        lines += [
            f"expected: {_expectation(run, entry, on_reference)}",
            f"seen:     {run.case} was {run.outcome.value}" + (run.detail and f": {run.detail}"),
            *(f"          | {clipped(line)}" for line in run.lines),
            *_pattern_hint(run, entry),
            f"record:   {Path(run.log).parent}",
        ]
    else:
        lines += ["expected: every case runs, and agrees with itself", f"seen:     {result.reason}"]
        lines += [f"record:   {Path(run.log).parent.parent}" for run in result.runs[:1]]
    return "\n".join([*lines, f"again:    {_rerun_command(result, entry, results.target.name)}"])


def _culprit(result: ScenarioEntry, entry: LoadedScenario, on_reference: bool) -> RunEntry | None:
    symptom = reproducing_outcome(entry.scenario.symptom)
    for run in result.runs:
        if run.kind in ("control", "fix") and run.outcome not in (Outcome.CLEAN, Outcome.ABORTED):
            return run
        excused = run.outcome == Outcome.CLEAN and not on_reference
        if run.case == "fault" and run.outcome != symptom and not excused:
            return run
    return next(iter(result.myths_not_disproved), None) if on_reference else None


def _pattern_hint(run: RunEntry, entry: LoadedScenario) -> list[str]:
    """A wrong result mostly logs nothing, so "seen" looks like just what was expected."""
    symptom = entry.scenario.symptom
    if isinstance(symptom, WrongResult) and (run.case, run.outcome) == _WRONG_IN_ANOTHER_WAY:
        return ["hint:     patterns are sought in the log; WrongResult() takes any wrong result"]
    return []


def _expectation(run: RunEntry, entry: LoadedScenario, on_reference: bool) -> str:
    fixes = {f"fix[{name}]": fix for name, fix in entry.scenario.fixes.items()}
    if run.case in fixes and (abort := failure_of(fixes[run.case])):
        return f"{run.case} {describe(abort)}"
    if run.kind in ("control", "fix"):
        return f"{run.case} exits 0, and every rank reports the expected result"
    if run.case == "fault":
        otherwise = (
            "" if on_reference else ", or is clean on a target that does not have this failure"
        )
        return f"fault {describe(entry.scenario.symptom)}{otherwise}"
    return f"{run.case} still fails, since on the reference stack a myth must be disproved"


def _rerun_command(result: ScenarioEntry, entry: LoadedScenario, target: str) -> str:
    words = ["ddp-harness", "run", result.id, "--target", target]
    if result.runtime:
        words += ["--runtime", result.runtime]
    if result.device == "cuda" and not result.gpus:
        words += ["--device", "cuda"]
    if (repeat := sum(run.case == "control" for run in result.runs)) > 1:
        words += ["--repeat", str(repeat)]
    if not is_built_in(entry):
        words += ["--scenarios", str(entry.path.parent)]
    return pasteable(words)
