"""Puts results files into the words of a report."""

from collections.abc import Sequence
from dataclasses import replace

from harness.reports import gate_summary
from harness.reports.labels import stand_in_note, verdict_of
from harness.reports.matrix import columns_of
from harness.reports.report import Check, Item, Report, Section
from harness.reports.run_table import terms_of
from harness.reports.text import nothing_judged, tally
from harness.results.document import NOTHING_JUDGED, FindingEntry, ResultsFile, ScenarioEntry
from harness.results.result import Status, overall

INCOMPLETE = "incomplete"


def summarise(results: Sequence[ResultsFile]) -> Report:
    reports = [_summarise(one) for one in results]
    if len(reports) == 1:
        return reports[0]

    def named(report: Report, sections: Sequence[Section]) -> list[Section]:
        target = report.results[0].target.name
        return [replace(section, heading=f"{section.heading}: {target}") for section in sections]

    return Report(
        headline="; ".join(report.headline for report in reports),
        status=_overall(reports),
        opening=[section for report in reports for section in named(report, report.opening)],
        results=results,
        closing=[section for report in reports for section in named(report, report.closing)],
        checks=[check for report in reports for check in report.checks],
    )


def with_trouble(report: Report, trouble: str) -> Report:
    """For a command that fails, whatever it judged. A report that is not green says enough."""
    if report.status.is_problem:
        return report
    status = Status.CANNOT_TELL
    check = Check(target="ddp-harness", name=INCOMPLETE, status=status, message=trouble)
    return replace(
        report,
        headline=f"cannot tell, since {trouble}. Until then: {report.headline}",
        status=status,
        checks=[*report.checks, check],
    )


def _summarise(results: ResultsFile) -> Report:
    checks = _checks(results)
    status, closing = _overall(checks), []
    if gate := results.gate:
        headline = gate_summary.headline(results, gate, status)
        unfinished = [Item(check.message, check.status) for check in incomplete_checks(results)]
        opening = {"Incomplete": unfinished, **gate_summary.opening(results, gate)}
        closing = gate_summary.closing(results, gate)
    else:
        verdicts = [entry.verdict.value for entry in results.scenarios]
        headline = f"{results.target.name}: {tally(verdicts) or 'no verdict'}"
        opening = {"Problems": problems(checks)}
    return Report(
        headline=headline + _qualifiers(results),
        status=status,
        opening=[Section(heading, items) for heading, items in opening.items() if items],
        ranks=gate.job.ranks if gate and gate.job and gate.job.findings else (),
        results=[results],
        closing=[*_terms(results), *closing],
        checks=checks,
    )


def _terms(results: ResultsFile) -> list[Section]:
    (column,) = columns_of([results], in_brief=True)
    terms = terms_of(cell.scenario for cell in column.cells)
    items = [Item(f"{term}: {meaning}") for term, meaning in terms.items()]
    return [Section("Terms", items)] if items else []


def _overall(parts: Sequence[Check | Report]) -> Status:
    statuses = {part.status for part in parts}
    return Status.SKIP if statuses <= {Status.SKIP} else overall(statuses)


def problems(checks: Sequence[Check]) -> list[Item]:
    return [Item(f"{c.name}: {c.message}", c.status) for c in checks if c.status.is_problem]


def _qualifiers(results: ResultsFile) -> str:
    shard = f" (shard {results.shard.index}/{results.shard.count})" if results.shard else ""
    return shard + (f" ({INCOMPLETE})" if results.incomplete else "")


def incomplete_checks(results: ResultsFile, name: str = INCOMPLETE) -> list[Check]:
    if not results.incomplete:
        return []
    target, message = results.target.name, str(results.incomplete)
    return [Check(target=target, name=name, status=Status.CANNOT_TELL, message=message)]


def _message(entry: ScenarioEntry | FindingEntry) -> str:
    advice = f". {entry.advice}" if isinstance(entry, FindingEntry) and entry.advice else ""
    note = stand_in_note(entry)
    return f"{verdict_of(entry)}: {entry.reason}{advice}" + (note and f"; {note}")


def _checks(results: ResultsFile) -> list[Check]:
    target = results.target.name
    checks = [
        Check(
            target=target,
            name=entry.id,
            status=results.status_of(entry),
            message=_message(entry),
            runs=entry.runs,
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
