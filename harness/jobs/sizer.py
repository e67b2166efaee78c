"""Runs the user's command under one limit after another, until the smallest is bracketed."""

from collections.abc import Iterator
from dataclasses import replace

from harness.core.sizes import format_size
from harness.diagnosis.cause import cause, refusal_in
from harness.diagnosis.outcome import Outcome
from harness.host.progress import Progress
from harness.host.timeouts import timeout_scale
from harness.jobs import sizing
from harness.jobs.demand import Demand
from harness.jobs.own_command import OwnCommand
from harness.jobs.profile_runner import Attempt, ProfileRunner
from harness.jobs.sizing import Sized, Sizing, SizingRun
from harness.profiles.profile import HOST, Profile
from harness.scenario.cases import PRODUCTION

_CONFIRMATIONS = 3
# A command that is short of room may hang. It gets this many times what it took with plenty.
_SLOWDOWN, _LEAST_SECONDS = 10, 60


class _NoAnswer(Exception):
    def __init__(self, reason: str, exit_code: int = 3) -> None:
        self.reason = reason
        self.exit_code = exit_code


class Sizer:
    def __init__(
        self,
        runner: ProfileRunner,
        limit: Sized,
        command: OwnCommand,
        profile: Profile,
        progress: Progress,
    ) -> None:
        self._runner = runner
        self._limit = limit
        self._command = command
        self._profile = profile
        self._progress = progress
        self._runs: list[SizingRun] = []
        self._roomy: Attempt

    def search(self) -> Sizing:
        try:
            failing, passing = self._bracket(self._start())
            found = self._sizing(self._conclude(failing, passing), 0)
        except _NoAnswer as failure:
            return self._sizing(failure.reason, failure.exit_code)
        notes, peak = found.notes, format_size(self._peak)
        if self._peak > passing * sizing.CLOSE:
            notes += (f"the recommendation allows for the {peak} that it took when it had room",)
        return replace(
            found,
            notes=notes,
            smallest_passing=passing,
            largest_failing=failing.size if failing else None,
            recommended=sizing.recommend(self._limit, max(passing, self._peak)),
        )

    @property
    def _peak(self) -> int:
        record = self._roomy.record
        return record.peak_shm if self._limit == "shm" else record.peak_memory or 0

    def _start(self) -> int:
        """Runs with all that the host can give, and returns how much that is."""
        first = self._roomy = self._attempt(None)
        run = self._note(first)
        if run.passed:
            seconds = max(_SLOWDOWN * first.record.seconds / timeout_scale(), _LEAST_SECONDS)
            self._command = replace(self._command, deadline=min(self._command.deadline, seconds))
            return run.size
        if missing := first.left_out:
            raise _NoAnswer(f"{missing.what}, which may be why it {run.cause}. {missing.way_out}")
        exhausted = first.diagnosis.exhausted
        if exhausted == "memory" or (exhausted == "shm" and first.profile.shm == HOST):
            raise _NoAnswer(f"this host is too small: the command {run.cause}")
        if exhausted == "shm":
            way_out = "Raise the job file's shm first: `size shm` says how far"
            raise _NoAnswer(f"the command {run.cause}. {way_out}", 1)
        if first.record.lead.ran_out_of_time:
            raise _NoAnswer(f"the command {run.cause}. If it needs longer, raise --command-timeout")
        if self._note(self._attempt(None)).passed:
            raise _flaky(run)
        raise _NoAnswer(f"the command fails whatever its {self._limit}: it {run.cause}", 1)

    def _bracket(self, passing: int) -> tuple[SizingRun | None, int]:
        guesses, floor = (
            sizing.guesses(self._limit, self._roomy.record.lead),
            sizing.FLOORS[self._limit],
        )
        failing = None
        while size := sizing.next_size(failing.size if failing else 0, passing, guesses, floor):
            run = self._note(self._attempt(size))
            failing, passing = (failing, size) if run.passed else (run, passing)
        return failing, passing

    def _conclude(self, failing: SizingRun | None, passing: int) -> str:
        """A failure that left no sign of the limit is put down to it only if it keeps to it."""
        passes = f"the command passes with {format_size(passing)} of {self._limit}"
        if failing is None:
            return f"{passes}, the least that is tried"
        reason = f"{passes}, and fails with {format_size(failing.size)}"
        if failing.at_the_limit:
            return reason
        for _ in range(_CONFIRMATIONS - 1):
            if self._note(self._attempt(failing.size)).passed:
                raise _flaky(failing)
            if not (again := self._note(self._attempt(passing))).passed:
                raise _flaky(again)
        return f"{reason}, {_CONFIRMATIONS} times each, though no failure names the limit"

    def _attempt(self, size: int | None) -> Attempt:
        # Memory is lifted for shm too, which counts against it: one limit is tested at a time.
        profile = replace(self._profile, memory=None, swap=0, oom_killer=True)
        if self._limit == "shm":
            profile = replace(profile, shm=size or HOST)
        else:
            profile = replace(profile, memory=size)
        return self._runner.attempt(self._command, PRODUCTION, profile, Demand(), len(self._runs))

    def _note(self, attempt: Attempt) -> SizingRun:
        record, roomy, peak = attempt.record.lead, self._roomy, self._peak
        size = getattr(record.spec.limits, self._limit)
        if size is None:
            raise _NoAnswer(f"this host cannot limit {self._limit}")
        # With too little memory the supervisor may be the one to die.
        starved = self._limit == "memory" and size < peak and (record.lost or not record.readback)
        if attempt.outcome == Outcome.INVALID and not starved:
            raise _NoAnswer(f"a run cannot be trusted: {attempt.diagnosis.finding.detail}")
        usual, refusal = (refusal_in(one.record, self._limit) for one in (roomy, attempt))
        refusal = None if usual else refusal
        ended_well = attempt.outcome == Outcome.CLEAN or (
            attempt.outcome == Outcome.NOISY and attempt.diagnosis.shown == roomy.diagnosis.shown
        )
        passed = ended_well and not refusal
        why = (
            f"exited 0, but logged: {refusal}"
            if ended_well
            else cause(attempt.record, attempt.diagnosis)
        )
        signs = (attempt.diagnosis.exhausted == self._limit, refusal, size < peak)
        run = SizingRun(
            size=size,
            passed=passed,
            cause="" if passed else why,
            at_the_limit=not passed and any(signs),
            exit_code=record.exit_code,
            seconds=record.seconds,
            log=attempt.run.log,
        )
        self._runs.append(run)
        ending = "passed" if passed else "failed"
        self._progress(f"run {len(self._runs)}: {ending} with {format_size(size)} of {self._limit}")
        return run

    def _sizing(self, reason: str, exit_code: int) -> Sizing:
        record = self._roomy.record
        return Sizing(
            limit=self._limit,
            reason=reason,
            exit_code=exit_code,
            peak_shm=record.peak_shm,
            peak_memory=record.peak_memory,
            notes=tuple(self._notes()),
            runs=tuple(self._runs),
        )

    def _notes(self) -> Iterator[str]:
        roomy, allowed = self._roomy, self._profile.memory
        peak = roomy.record.peak_memory
        if self._limit == "shm" and peak and allowed and peak > allowed:
            yield (
                f"the job file's {format_size(allowed)} of memory will not hold the command, which "
                f"took {format_size(peak)} with its shm: run `size memory` too"
            )
        if self._limit == "memory" and self._command.files:
            yield "what the command writes beside its copied files counts as memory here"
        yield from (f"not imposed: {limit}" for limit in roomy.fitted.unimposed)
        for clamp in roomy.fitted.clamps:
            if clamp.limit not in ("shm", "memory"):
                yield f"{clamp.limit}: {clamp.used} instead of {clamp.wanted}, as {clamp.reason}"


def _flaky(failed: SizingRun) -> _NoAnswer:
    size = format_size(failed.size)
    return _NoAnswer(f"the command is flaky: with {size} it passed once, and once {failed.cause}")
