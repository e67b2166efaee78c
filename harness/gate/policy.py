"""The gate's rules: what a production run means, given the baseline and the clamps."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from harness.diagnosis.cause import Diagnosis
from harness.diagnosis.outcome import Outcome
from harness.results.document import COMMAND_ID, FindingEntry, ResultsFile, Waiver
from harness.results.verdict import Decision, Verdict


@dataclass(frozen=True, kw_only=True)
class Policy:
    baseline: ResultsFile | None = None
    # The results are to become the baseline, so a difference from the old one is no failure.
    accepting: bool = False
    today: date

    def decide(self, name: str, diagnosis: Diagnosis, cause: str) -> Decision:
        """FAILED is provisional: explaining it may show that the image is broken, or a doubt."""
        outcome = diagnosis.finding.outcome
        if outcome == Outcome.CLEAN:
            return Decision(Verdict.PASSED, "clean under the profile")
        if outcome == Outcome.INVALID:
            return Decision(Verdict.INCONCLUSIVE, cause)
        if outcome == Outcome.NOISY:
            if not self.forbids_noise(name):
                return Decision(Verdict.NOISY, f"it finished, but {cause}")
            cause = f"unlike the baseline, it {cause}"
        # Built-in scenarios share runs, and so failures. The user's command stands alone.
        names = [name, *(one.id for one in diagnosis.shown if name != COMMAND_ID)]
        return self._unless_waived(names, Verdict.FAILED, cause)

    def finding(self, name: str, verdict: Verdict, reason: str) -> FindingEntry:
        return FindingEntry(name, *self._unless_waived([name], verdict, reason))

    def _unless_waived(self, names: Sequence[str], verdict: Verdict, reason: str) -> Decision:
        waivers = [waiver for waiver in self._waivers if waiver.id in names]
        if not (waiver := max(waivers, key=lambda one: one.expires, default=None)):
            return Decision(verdict, reason)
        if waiver.expires < self.today:
            return Decision(verdict, f"its waiver expired on {waiver.expires}; {reason}")
        return Decision(Verdict.WAIVED, f"until {waiver.expires} ({waiver.reason}); {reason}")

    def lost_libraries(self, present: Collection[str]) -> Iterator[FindingEntry]:
        for name, version in self.baseline.target.libraries.items() if self.baseline else ():
            if name not in present:
                had = f"{name} {version}".rstrip()
                reason = f"the baseline had {had}, and the target has none"
                if self.accepting:
                    yield FindingEntry(f"lost-{name}", Verdict.WAIVED, f"accepted; {reason}")
                else:
                    yield self.finding(f"lost-{name}", Verdict.FAILED, reason)

    @property
    def _waivers(self) -> Sequence[Waiver]:
        return self.baseline.waivers if self.baseline else ()

    def forbids_noise(self, name: str) -> bool:
        """A baseline that never tried this under a profile says nothing either way."""
        if self.accepting or not (self.baseline and self.baseline.gate):
            return False
        before = next((entry for entry in self.baseline.scenarios if entry.id == name), None)
        return before is not None and before.verdict in (Verdict.PASSED, Verdict.NOT_APPLICABLE)
