"""The gate's verdicts and findings: pure functions of what its runs showed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.core.facts import Facts
from harness.diagnosis.cause import cause
from harness.diagnosis.outcome import Outcome
from harness.gate.inconclusive import doubt_in, doubt_without_a_trace, unknown_limits
from harness.gate.policy import Policy
from harness.gate.remedies import Remedy
from harness.jobs.clamps import Fitted, refers_to_what_is_absent
from harness.jobs.profile_runner import Attempt
from harness.profiles.profile import Profile
from harness.results.document import COMMAND_ID, NOTHING_JUDGED, FindingEntry
from harness.results.result import Verdict
from harness.results.verdict import Decision

FINISHED = (Outcome.CLEAN, Outcome.NOISY)
_JUDGED = (Verdict.PASSED, Verdict.NOISY, Verdict.FAILED, Verdict.WAIVED, Verdict.BROKEN)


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
    if not (run := seen.production):
        return Decision(Verdict.INCONCLUSIVE, seen.error)
    if run.outcome == Outcome.CLEAN:
        return Decision(Verdict.PASSED, "clean under the profile")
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
    reason = f"unlike the baseline, it {ending}" if is_noise else ending
    verdict, reason = policy.unless_waived(names, Verdict.FAILED, reason)
    is_broken = not is_command and seen.control not in (None, Outcome.INVALID, *FINISHED)
    if seen.error:  # the verdict stands, whatever befalls its explanation
        return Decision(verdict, f"{reason}; then {seen.error}")
    if verdict == Verdict.WAIVED:  # a waiver is not for a library that is broken
        return _broken(ending) if is_broken else Decision(verdict, reason)
    if doubt := doubt_in(run) or _doubt_in_cure(seen, run):
        return Decision(Verdict.INCONCLUSIVE, f"{doubt} {reason}")
    if seen.cure or run.diagnosis.exhausted or is_noise or seen.control in (None, Outcome.INVALID):
        return Decision(Verdict.FAILED, reason)
    if seen.repeat_passed:
        return Decision(Verdict.FAILED, f"it passed when repeated, but first {reason}")
    if seen.control in FINISHED:
        return Decision(Verdict.FAILED, f"{reason}; without the profile's limits it passes")
    if is_broken:
        return _broken(reason)
    if not run.diagnosis.shown and (doubt := doubt_without_a_trace(run.fitted)):
        return Decision(Verdict.INCONCLUSIVE, f"{doubt} {reason}")
    return Decision(Verdict.FAILED, f"{reason}; without the profile's limits it fails too")


def _broken(reason: str) -> Decision:
    return Decision(Verdict.BROKEN, f"with or without the profile, it {reason}")


def _doubt_in_cure(seen: Evidence, run: Attempt) -> str | None:
    changes = seen.cure.change.env if seen.cure else {}
    unset = (name for name, value in changes.items() if value is None)
    absent = ", ".join(name for name in unset if refers_to_what_is_absent(name, run.profile))
    return absent and f"{absent} names a volume or a device that is not here, and with it the run"


def findings(
    of_libraries: Sequence[Verdict],
    profile: Profile,
    fitted: Fitted | None,
    facts: Facts | None,
    policy: Policy,
) -> Iterator[FindingEntry]:
    """What is no scenario's. `of_libraries` are the verdicts on the torch and MPI runs."""

    def finding(name: str, verdict: Verdict, reason: str) -> FindingEntry:
        return FindingEntry(name, *policy.unless_waived([name], verdict, reason))

    if not any(verdict in _JUDGED for verdict in of_libraries):
        reason = "no torch or MPI run was judged, which is not a success"
        yield FindingEntry(NOTHING_JUDGED, Verdict.INCONCLUSIVE, reason)
    if unknown := unknown_limits(profile):
        reason = f"the file does not give {', '.join(unknown)}; gate a copy of it that does"
        yield finding("unknown-limit", Verdict.INCONCLUSIVE, reason)
    if fitted and fitted.unimposed:
        reason = f"the runs were made without the profile's {'; '.join(fitted.unimposed)}"
        yield finding("not-imposed", Verdict.INCONCLUSIVE, reason)
    for name, version in policy.baseline.target.libraries.items() if policy.baseline else ():
        if facts and name not in {*facts.versions, *facts.features}:
            reason = f"the baseline had {f'{name} {version}'.rstrip()}, and the target has none"
            if policy.accepting:
                yield FindingEntry(f"lost-{name}", Verdict.WAIVED, f"accepted; {reason}")
            else:
                yield finding(f"lost-{name}", Verdict.FAILED, reason)
