"""Puts results files into the words of a report."""

from collections.abc import Sequence
from dataclasses import replace

from harness.reports import gate_summary
from harness.reports.report import Check, Item, Report, Section
from harness.reports.text import nothing_judged, tally
from harness.results.document import NOTHING_JUDGED, ResultsFile, ScenarioEntry
from harness.results.result import Status, overall

INCOMPLETE = "incomplete"


def summarise(results: Sequence[ResultsFile]) -> Report:
    reports = [_summarise(one) for one in results]
    if len(reports) == 1:
        return reports[0]

    def named(report: Report, sections: Sequence[Section]) -> list[Section]:
        target = report.results[0].target.name
        return [replace(section, heading=f"{section.heading}: {target}") for section in sections]

    statuses = {report.status for report in reports}
    return Report(
        headline="; ".join(report.headline for report in reports),
        status=Status.SKIP if statuses == {Status.SKIP} else overall(statuses),
        opening=[section for report in reports for section in named(report, report.opening)],
        results=results,
        closing=[section for report in reports for section in named(report, report.closing)],
        checks=[check for report in reports for check in report.checks],
    )


def _summarise(results: ResultsFile) -> Report:
    checks = _checks(results)
    statuses = {check.status for check in checks}
    status = Status.SKIP if statuses <= {Status.SKIP} else overall(statuses)
    if gate := results.gate:
        unfinished = [Item(check.message, check.status) for check in incomplete_checks(results)]
        return Report(
            headline=gate_summary.headline(results, gate, status) + _qualifiers(results),
            status=status,
            opening=[
                *([Section("Incomplete", unfinished)] if unfinished else []),
                *gate_summary.opening(results, gate),
            ],
            results=[results],
            closing=gate_summary.closing(gate),
            checks=checks,
        )
    bad = [check for check in checks if check.status in (Status.FAIL, Status.CANNOT_TELL)]
    items = [Item(f"{check.name}: {check.message}", check.status) for check in bad]
    verdicts = [entry.verdict.value for entry in results.scenarios]
    return Report(
        headline=f"{results.target.name}: {tally(verdicts) or 'no verdict'}{_qualifiers(results)}",
        status=status,
        opening=[Section("Problems", items)] if items else [],
        results=[results],
        checks=checks,
    )


def _qualifiers(results: ResultsFile) -> str:
    shard = f" (shard {results.shard.index}/{results.shard.count})" if results.shard else ""
    return shard + (f" ({INCOMPLETE})" if results.incomplete else "")


def incomplete_checks(results: ResultsFile, name: str = INCOMPLETE) -> list[Check]:
    if not results.incomplete:
        return []
    target, message = results.target.name, str(results.incomplete)
    return [Check(target=target, name=name, status=Status.CANNOT_TELL, message=message)]


def _checks(results: ResultsFile) -> list[Check]:
    target = results.target.name
    checks = [
        Check(
            target=target,
            name=entry.id,
            status=results.status_of(entry),
            message=f"{entry.verdict.value}: {entry.reason}",
            runs=entry.runs if isinstance(entry, ScenarioEntry) else (),
        )
        for entry in results.entries
    ]
    checks += incomplete_checks(results)
    if all(check.status == Status.SKIP for check in checks) and not results.is_one_of_several:
        message = nothing_judged(target)
        checks.append(
            Check(target=target, name=NOTHING_JUDGED, status=Status.CANNOT_TELL, message=message)
        )
    return checks
