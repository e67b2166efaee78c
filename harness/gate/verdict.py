"""The gate's verdicts on scenarios and the command: pure functions of what their runs showed."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.diagnosis.cause import cause
from harness.diagnosis.outcome import Outcome
from harness.gate.inconclusive import doubt_in, doubt_without_a_trace
from harness.gate.policy import Policy
from harness.gate.remedies import Remedy
from harness.jobs.clamps import refers_to_what_is_absent
from harness.jobs.profile_runner import Attempt
from harness.results.document import COMMAND_ID
from harness.results.result import Verdict
from harness.results.verdict import Decision

FINISHED = (Outcome.CLEAN, Outcome.NOISY)
JUDGED = (Verdict.PASSED, Verdict.NOISY, Verdict.FAILED, Verdict.WAIVED, Verdict.BROKEN)


@dataclass(frozen=True)
class Evidence:
    """What the runs of one scenario, or of the user's command, have shown so far."""

    id: str
    # The run under the profile.
    production: Attempt | None = None
    # Or why it has none: no runtime works, the target lacks what the scenario needs, or the run is
    # another scenario's too and shows that one's symptom.
    unsupported: str = ""
    lacking: Sequence[str] = ()
    owner: str | None = None
    # Or the check that hung, as this run would have.
    hung: str | None = None
    # After a failure: how it ends without the profile, the first change that cured it, and whether
    # it passed when repeated.
    control: Outcome | None = None
    cure: Remedy | None = None
    repeat_passed: bool = False
    # The failure of the host that put an end to the runs.
    error: str = ""


def decide(seen: Evidence, policy: Policy) -> Decision:
    """A failure that has no control yet is FAILED or WAIVED, unless it is in doubt already."""
    if seen.unsupported:
        return Decision(Verdict.UNSUPPORTED, seen.unsupported)
    if seen.lacking:
        return Decision(Verdict.NOT_APPLICABLE, f"the target lacks {', '.join(seen.lacking)}")
    if seen.owner:
        reason = f"it shares its run with {seen.owner}, whose symptom ended that"
        return Decision(Verdict.BLOCKED, reason)
    if seen.hung:
        return Decision(Verdict.BLOCKED, f"it would hang, as the check {seen.hung} did")
    if not (run := seen.production):
        return Decision(Verdict.INCONCLUSIVE, seen.error)
    if run.left_out and run.outcome in FINISHED:
        return Decision(Verdict.INCONCLUSIVE, ". ".join(run.left_out))
    if run.outcome == Outcome.CLEAN:
        return Decision(Verdict.PASSED, "clean under the job file's limits")
    ending = cause(run.record, run.diagnosis)
    if run.outcome == Outcome.INVALID:
        return Decision(Verdict.INCONCLUSIVE, ending)
    if run.outcome == Outcome.NOISY and not policy.forbids_noise(seen.id):
        return Decision(Verdict.NOISY, f"it finished, but {ending}")
    return _of_a_failure(seen, run, ending, policy)


def _of_a_failure(seen: Evidence, run: Attempt, ending: str, policy: Policy) -> Decision:
    is_command, is_noise = seen.id == COMMAND_ID, run.outcome == Outcome.NOISY
    # Built-in scenarios share runs, and so waivers. The user's command stands alone.
    names = [seen.id, *(one.id for one in run.diagnosis.shown if not is_command)]
    reason = f"{'with --strict' if policy.strict else 'unlike the baseline'}, it {ending}"
    reason = reason if is_noise else ending
    verdict, reason = policy.unless_waived(names, Verdict.FAILED, reason)
    is_broken = not is_command and seen.control not in (None, Outcome.INVALID, *FINISHED)
    if seen.error:  # the verdict stands, whatever befalls its explanation
        return Decision(verdict, f"{reason}; then {seen.error}")
    if verdict == Verdict.WAIVED:  # a waiver is not for a library that is broken
        return _broken(ending) if is_broken else Decision(verdict, reason)
    if doubt := doubt_in(run) or _doubt_in_cure(seen, run):
        way_out = f". {run.left_out.way_out}" if run.left_out else ""
        return Decision(Verdict.INCONCLUSIVE, f"{doubt} {reason.rstrip('.')}{way_out}")
    if seen.cure or run.diagnosis.exhausted or is_noise or seen.control in (None, Outcome.INVALID):
        return Decision(Verdict.FAILED, reason)
    if seen.repeat_passed:
        return Decision(Verdict.FAILED, f"it passed when repeated, but first {reason}")
    if seen.control in FINISHED:
        return Decision(Verdict.FAILED, f"{reason}; without the job file's limits it passes")
    if is_broken:
        return _broken(reason)
    incident = run.diagnosis.incident
    is_explained = run.diagnosis.shown or (
        incident and any(one.places for one in incident.findings)
    )
    if not is_explained and (doubt := doubt_without_a_trace(run.fitted)):
        return Decision(Verdict.INCONCLUSIVE, f"{doubt} {reason}")
    return Decision(Verdict.FAILED, f"{reason}; without the job file's limits it fails too")


def _broken(reason: str) -> Decision:
    return Decision(Verdict.BROKEN, f"with or without the job file's limits, it {reason}")


def _doubt_in_cure(seen: Evidence, run: Attempt) -> str | None:
    changes = seen.cure.change.env if seen.cure else {}
    unset = (name for name, value in changes.items() if value is None)
    absent = ", ".join(name for name in unset if refers_to_what_is_absent(name, run.profile))
    return absent and f"{absent} names a volume or a device that is not here, and with it the run"
