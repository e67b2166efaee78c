"""Why a failure may be the gate's own doing, and so say nothing against the target.

Each reason reads on into what happened: "it ran with less memory ..., which may be why it".
"""

import re

from harness.diagnosis.cause import Diagnosis
from harness.diagnosis.hindrance import inherited_ulimit
from harness.diagnosis.outcome import Outcome
from harness.jobs.clamps import Fitted
from harness.jobs.profile_runner import Attempt
from harness.profiles.profile import Profile

# A clamp of one of these shows in the record if it does harm, or else it can do none.
_WATCHED = ("memory", "swap", "shm", "pids", "cpus", "ranks", "the OOM killer")


def unknown_limits(profile: Profile) -> list[str]:
    """The number of GPUs is no limit that a run on CPU could have missed."""
    return [name for name in profile.unknown if name not in profile.unknown_of("gpus")]


def clamp_that_was_hit(diagnosis: Diagnosis, profile: Profile, fitted: Fitted) -> str | None:
    """The limit that the run exhausted, if it was tighter than the profile's."""
    clamped = {clamp.limit for clamp in fitted.clamps}
    limit = diagnosis.exhausted
    if limit is None and diagnosis.finding.outcome == Outcome.TIMEOUT:
        return "cpus" if "cpus" in clamped else None
    if limit == "memory" and "swap" in clamped:
        return "swap"
    unbounded = limit in ("memory", "pids") and getattr(profile, limit) is None
    return limit if limit in clamped or unbounded else None


def doubt_in(run: Attempt) -> str | None:
    diagnosis, profile = run.diagnosis, run.profile
    if limit := clamp_that_was_hit(diagnosis, profile, run.fitted):
        return f"it ran with less {limit} than the job file allows, which may be why it"
    if diagnosis.exhausted == "shm" and profile.unknown_of("shm"):
        return "the file does not say how much shm the job has, and here it"
    if diagnosis.exhausted or diagnosis.finding.outcome == Outcome.NOISY:
        return None
    if run.left_out:
        return f"{run.left_out.what}, which may be why it"
    for volume in () if diagnosis.incident else profile.volumes:
        mention = re.compile(rf"(?<![\w./-]){re.escape(volume)}(?![\w.-])")
        if volume not in ("/", "/tmp") and mention.search(diagnosis.finding.detail):
            return f"the volume {volume} is not mounted here, which may be why it"
    ulimit = inherited_ulimit(run.record.lead)
    return ulimit and f"it inherited the ulimit {ulimit} from this host, which may be why it"


def doubt_without_a_trace(fitted: Fitted) -> str | None:
    """For a command that fails in its control too, which lacks these as well."""
    names = [clamp.limit for clamp in fitted.clamps if clamp.limit not in _WATCHED]
    return (
        f"the job file's {', '.join(names)} could not be had, which may be why it"
        if names
        else None
    )
