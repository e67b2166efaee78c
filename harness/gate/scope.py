"""What a gate did and did not put to the test, for its results file."""

from collections.abc import Iterator, Sequence

from harness.core.limits import format_ulimit
from harness.core.sizes import format_size
from harness.jobs.clamps import Fitted
from harness.jobs.demand import Demand
from harness.jobs.own_command import OwnCommand
from harness.profiles.profile import DEFAULT_FILTER, HOST, Profile
from harness.results import differences
from harness.results.document import (
    DemandEntry,
    ProfileEntry,
    ResultsFile,
    ScenarioEntry,
    TargetEntry,
)
from harness.results.result import Verdict

_MOST_CHANGES = 12


def profile_entry(profile: Profile, command: OwnCommand | None = None) -> ProfileEntry:
    mounts = command.mounts if command else ()
    outdated = {f"the mount on {mount.target} is not made" for mount in mounts}
    shm = "the host's" if profile.shm == HOST else format_size(profile.shm)
    settings = {
        "shm": shm,
        "memory": format_size(profile.memory) if profile.memory else "no limit",
        "/tmp": profile.tmp and format_size(profile.tmp),
        "OOM killer": not profile.oom_killer and "off",
        "CPUs": profile.cpus and f"{profile.cpus:g}",
        "pids": profile.pids,
        "GPUs": profile.gpus,
        **{f"ulimit {name}": format_ulimit(bounds) for name, bounds in profile.ulimits.items()},
        "adds": "+".join(profile.cap_add),
        "drops": profile.cap_drop and f"{len(profile.cap_drop)} capabilities",
        "seccomp": profile.seccomp != DEFAULT_FILTER and profile.seccomp,
        "user": profile.user,
        "root": profile.read_only and "read-only",
        "variables": len(profile.env),
    }
    for name in ("shm", "memory", "CPUs", "pids", "GPUs"):
        if remark := profile.remark_on(name.lower()):
            settings[name] = f"{settings[name] or 'not set'}{remark}"
    return ProfileEntry(
        file=str(profile.path),
        platform=profile.platform,
        selected=profile.selected,
        limits=", ".join(f"{name} {value}" for name, value in settings.items() if value),
        assumed=profile.assumed,
        dropped=tuple(note for note in profile.dropped if note not in outdated),
    )


def demand_entry(demand: Demand, profile: Profile) -> DemandEntry:
    return DemandEntry(
        ranks=demand.ranks,
        workers=demand.workers,
        batch_bytes=demand.batch_bytes,
        shm_needed=demand.shm_needed,
        shm=profile.shm,
        largest_batch_bytes=None if profile.shm == HOST else demand.largest_batch(profile.shm),
    )


def not_tested(
    results: Sequence[ScenarioEntry],
    left_out: Sequence[str],
    fitted: Fitted | None,
    command: OwnCommand | None,
    baseline: ResultsFile | None,
    is_on_a_cluster: bool,
) -> Iterator[str]:
    yield "NCCL and CUDA, but for your command" if fitted and fitted.limits.gpus else "any GPU"
    alone = "" if command and command.nodes > 1 else "the job's limits on several nodes, "
    volumes = ", ".join(command.unsupplied) if command else "the job's volumes"
    network = "any fabric but TCP" if is_on_a_cluster else "the cluster's own network"
    yield f"{alone}{network}" + (volumes and f", and {volumes}")
    if not command:
        yield "your own training code: give --job, or a smoke test with --command"
    absent = (Verdict.NOT_APPLICABLE, Verdict.UNSUPPORTED, Verdict.BLOCKED)
    for reason in dict.fromkeys(result.reason for result in results if result.verdict in absent):
        yield f"{', '.join(result.id for result in results if result.reason == reason)}: {reason}"
    if left_out:
        yield f"{', '.join(left_out)}: not selected"
    if baseline and not baseline.target.start:
        yield "what got worse in packages, launchers or memory: renew the baseline with --accept"


def changes(old: TargetEntry, new: TargetEntry) -> Iterator[str]:
    kinds = (differences.start, differences.packages, differences.variables)
    found = sorted((one for kind in kinds for one in kind(old, new)), key=lambda d: not d.matters)
    yield from map(str, found[:_MOST_CHANGES])
    if rest := found[_MOST_CHANGES:]:
        yield f"and {len(rest)} more, which `ddp-harness compare` lists"
