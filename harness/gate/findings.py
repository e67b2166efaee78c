"""The gate's verdicts on what is no scenario's: pure functions of what its checks saw."""

from collections.abc import Collection, Iterator, Sequence

from harness.checks.observation import Observation, State
from harness.core.facts import Facts
from harness.gate.inconclusive import unknown_limits
from harness.gate.policy import Policy
from harness.jobs.clamps import Fitted
from harness.profiles.profile import Profile
from harness.results.document import NOTHING_JUDGED, FindingEntry
from harness.results.result import Verdict
from harness.results.verdict import Decision

_COMES_WITH = {
    "torch": ("python", "torch", "cuda", "rocm", "mpi4py"),
    "mpi": ("python", "mpi", "openmpi", "mpich", "ucx", "mpi4py"),
}


def graded(seen: Sequence[Observation], policy: Policy) -> Iterator[FindingEntry]:
    for one in seen:
        if decision := _decision(one, policy):
            runs = (one.run,) if one.run else ()
            yield FindingEntry(one.id, *decision, advice=one.advice, runs=runs)


def _decision(seen: Observation, policy: Policy) -> Decision | None:
    state, text, names = seen.state, seen.text, [seen.id]
    if state in (State.LACKS, State.ABSENT) and policy.worked(seen.id):
        state, text = State.REGRESSED, f"unlike in the baseline, {text}"
    if state == State.WORKS:
        return Decision(Verdict.PASSED, text)
    if state == State.UNTESTED:
        return Decision(Verdict.UNSUPPORTED, text)
    if state == State.DOUBTFUL:
        return policy.unless_waived(names, Verdict.INCONCLUSIVE, text)
    if state == State.REGRESSED and policy.accepting:
        return Decision(Verdict.WAIVED, f"accepted; {text}")
    if state in (State.FAILS, State.REGRESSED):
        return policy.unless_waived(names, Verdict.FAILED, text)
    if state == State.ABSENT:
        return None
    return policy.unless_waived(names, Verdict.FAILED if policy.strict else Verdict.WARNING, text)


def nothing_judged() -> FindingEntry:
    reason = "no torch or MPI run was judged, which is not a success"
    return FindingEntry(NOTHING_JUDGED, Verdict.INCONCLUSIVE, reason)


def of_the_profile(profile: Profile, fitted: Fitted | None) -> Iterator[Observation]:
    if unknown := unknown_limits(profile):
        text = f"the file does not give {', '.join(unknown)}; gate a copy of it that does"
        yield Observation("unknown-limit", State.DOUBTFUL, text)
    if fitted and fitted.unimposed:
        text = f"the runs were made without the job file's {'; '.join(fitted.unimposed)}"
        yield Observation("not-imposed", State.DOUBTFUL, text)


def lost_libraries(facts: Facts, hidden: Collection[str], policy: Policy) -> Iterator[Observation]:
    """`hidden` has "torch" or "mpi" if the job may reach that in a way that the gate cannot."""
    for name, version in policy.baseline.target.libraries.items() if policy.baseline else ():
        may_be_there = any(name in _COMES_WITH.get(library, ()) for library in hidden)
        if name not in {*facts.versions, *facts.features} and not may_be_there:
            text = f"the baseline had {f'{name} {version}'.rstrip()}, and the target has none"
            yield Observation(f"lost-{name}", State.REGRESSED, text)
