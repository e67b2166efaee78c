"""The verdict on a failed run, once its search is over."""

from harness.diagnosis.outcome import Outcome
from harness.gate.fix_search import FixSearch
from harness.gate.inconclusive import doubt_without_a_trace
from harness.jobs.clamps import refers_to_what_is_absent
from harness.results.verdict import Decision, Verdict


def explained(search: FixSearch, reason: str) -> Decision:
    failure = search.failure
    if absent := _absent_but_blamed(search):
        why = f"{', '.join(absent)} names a volume or a device that is not here"
        return Decision(Verdict.INCONCLUSIVE, f"{why}, and with it the run {reason}")
    if search.proved or failure.diagnosis.exhausted or failure.outcome == Outcome.NOISY:
        return Decision(Verdict.FAILED, reason)
    if search.is_intermittent:
        return Decision(Verdict.FAILED, f"it passed when repeated, but first {reason}")
    if search.control_passed:
        return Decision(Verdict.FAILED, f"{reason}; without the profile's limits it passes")
    if search.shows_a_broken_target:
        return broken(reason)
    if search.control.outcome == Outcome.INVALID:
        return Decision(Verdict.FAILED, reason)
    if not failure.diagnosis.shown and (doubt := doubt_without_a_trace(failure.fitted)):
        return Decision(Verdict.INCONCLUSIVE, f"{doubt} {reason}")
    return Decision(Verdict.FAILED, f"{reason}; without the profile's limits it fails too")


def broken(reason: str) -> Decision:
    return Decision(Verdict.BROKEN, f"with or without the profile, it {reason}")


def _absent_but_blamed(search: FixSearch) -> list[str]:
    changes = search.proved[0].change.env if search.proved else {}
    unset = [name for name, value in changes.items() if value is None]
    return [name for name in unset if refers_to_what_is_absent(name, search.failure.profile)]
