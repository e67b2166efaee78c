"""Which of a file's containers is the one that trains."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, unknown
from harness.inside.secrecy import shown
from harness.profiles.job import MOST_JOBS, SUPPORTS, Job
from harness.profiles.launch.following import TRAINING
from harness.profiles.profile import HOST, Profile

# Jobs that differ only in these are one job, and take the same fixes.
_START = (
    *("entrypoint", "command", "working_folder"),
    *("mounts", "origins", "tmp_noexec", "gpu_vendor", "architecture"),
)
_NOTES = ("selected", "nodes", "assumed", "dropped")
_NO_LIMITS = ("env", "gpus", "ranks", "volumes", "unknown")
_HELPER = re.compile(
    r"(?<![a-z])(etcd|redis|postgres(ql)?|mysql|mariadb|mongo(db)?|minio|nginx|rabbitmq|zookeeper"
    r"|kafka|prometheus|grafana|tensorboard|mlflow|busybox|alpine|hello-world|[a-z]*exporter)"
    r"(?![a-z])"
)
_CHECK = re.compile(
    r"(nvidia-smi|rocm-smi|nvcc|true|ls|echo|cat|chown|chmod|rm|tensorboard|pip3?|python3? -[cV]) "
)
_STARTS_OTHERS = re.compile(r"launcher|master|head|submitter|chief")

Profiles = dict[Job, Profile]


def choose(jobs: Sequence[Job], path: Path, select: str | None) -> tuple[list[Job], Profile]:
    """The profile, and the jobs that it stands for: a Master and its Workers change together."""
    if not jobs:
        raise InputError("it describes no container", "Name the file that starts your job.")
    if len(jobs) > MOST_JOBS:
        raise InputError(
            f"it describes more than {MOST_JOBS} containers",
            "Save the training job in a file of its own.",
        )
    _make_names_unique(jobs)
    candidates = jobs if select is None else _selected(jobs, select)
    profiles = _read(candidates, path)
    chosen, why = _plain_choice(profiles)
    profile = profiles[chosen[0]]
    if chosen[1:]:
        agree = all(profiles[job].nodes == profile.nodes for job in chosen)
        profile = replace(profile, selected=select, nodes=profile.nodes if agree else None)
        if any(_start_of(profiles[job]) != _start_of(profile) for job in chosen):
            note = f"the command and mounts are those of {chosen[0].name}, and the others differ"
            profile = replace(profile, assumed=(note, *profile.assumed))
    if candidates[1:]:
        note = f"the job is {' and '.join(job.name for job in chosen)}, {why}"
        if others := [job.name for job in candidates if job not in chosen]:
            note += f"; --select also takes {', '.join(others)}"
        profile = replace(profile, assumed=(note, *profile.assumed))
    return chosen, profile


def _read(jobs: Sequence[Job], path: Path) -> Profiles:
    """A fault in a helper, or in a branch that is not taken, is none of the job's."""
    profiles, faults = {}, []
    for job in jobs:
        try:
            profiles[job] = job.profile(path)
        except InputError as error:
            if job.is_reached and not _is_named_as_a_helper(job):
                raise
            faults.append(error)
    if not profiles:
        raise faults[0]
    return profiles


def _start_of(profile: Profile) -> dict[str, Any]:
    return {name: getattr(profile, name) for name in _START}


def _make_names_unique(jobs: Sequence[Job]) -> None:
    totals = Counter(shown(job.name) for job in jobs)
    seen: Counter[str] = Counter()
    for job in jobs:
        name = shown(job.name)
        seen[name] += 1
        job.name = name if totals[name] == 1 else f"{name}#{seen[name]}"


def _selected(jobs: Sequence[Job], select: str) -> Sequence[Job]:
    """By the whole name, or by some of its parts: `Worker` for `job/Worker/pytorch`."""
    if not jobs[0].name:
        raise InputError("it describes one job, which has no name", "Leave --select out.")
    parts = set(select.lower().split("/"))
    found = [job for job in jobs if job.name == select] or [
        job for job in jobs if parts <= set(re.split("[/#:]", job.name.lower()))
    ]
    if not found:
        raise unknown("--select", select, (job.name for job in jobs))
    return found


def _is_named_as_a_helper(job: Job) -> bool:
    names = f"{job.name.rpartition('/')[2]} {job.image.rpartition('/')[2].partition(':')[0]}"
    return bool(_HELPER.search(names.lower())) and not TRAINING.search(job.name.lower())


def _is_a_helper(job: Job, profile: Profile) -> bool:
    launch = job.launched
    if launch.has_launcher or launch.trains:
        return False
    is_by_name = _is_named_as_a_helper(job) and not (profile.gpus or launch.runs_python)
    return is_by_name or bool(_CHECK.match(" ".join([*launch.words[:2], ""])))


def _plain_choice(profiles: Profiles) -> tuple[list[Job], str]:
    shared = set.intersection(*(set(job.name.split("/")) for job in profiles))

    def own_name(job: Job) -> str:
        return " ".join(set(job.name.split("/")) - shared).lower()

    def has_gpus(job: Job) -> bool:
        return bool(profiles[job].gpus or profiles[job].unknown_of("gpus"))

    signs: dict[str, Callable[[Job], object]] = {
        "since the rest are helpers": lambda job: not _is_a_helper(job, profiles[job]),
        "going by its kind": lambda job: job.whole is not None,
        "going by the GPUs": has_gpus,
        "going by its role": lambda job: not (job.whole and SUPPORTS.search(own_name(job))),
        "going by its launcher": lambda job: job.launched.has_launcher,
        "going by the name": lambda job: TRAINING.search(own_name(job)),
        "going by its command": lambda job: job.launched.trains,
        "since the script gets to it as it stands": lambda job: job.is_reached,
        "since it runs Python": lambda job: job.launched.runs_python,
    }
    left, why = list(profiles), "which have the same limits"
    for reason, sign in signs.items():
        if 0 < len(kept := list(filter(sign, left))) < len(left):
            named = [job for job in left if TRAINING.search(own_name(job))]
            is_only_a_starter = all(_STARTS_OTHERS.search(own_name(job)) for job in named)
            shows_it = any(j in named or j.launched.has_launcher or j.launched.trains for j in kept)
            if sign is has_gpus and not is_only_a_starter and not shows_it:
                raise _several(profiles)  # the GPUs say one, and the name another
            left, why = kept, reason
    return _of_equals(left, why, profiles)


def _of_equals(jobs: list[Job], why: str, profiles: Profiles) -> tuple[list[Job], str]:
    def without(job: Job, names: Iterable[str]) -> Profile:
        ignored: dict[str, Any] = dict.fromkeys(names)
        return replace(profiles[job], **ignored)

    def tightness(job: Job) -> tuple[float, ...]:
        profile = profiles[job]
        ranks = profile.ranks or (profile.gpus if isinstance(profile.gpus, int) else 0) or 1
        sizes = (None if profile.shm == HOST else profile.shm, profile.memory, profile.cpus)
        return (*((size or math.inf) / ranks for size in sizes), -ranks)

    tightest = min(jobs, key=tightness)
    same, limits = (*_NOTES, *_START), (*_NOTES, *_START, *_NO_LIMITS)
    chosen = [job for job in jobs if without(job, same) == without(tightest, same)]
    if len(chosen) == len(jobs):
        return chosen, why
    if all(without(job, limits) == without(tightest, limits) for job in jobs):
        return chosen, "one of several that have the same limits"
    if tightest.whole is not None and all(job.whole is tightest.whole for job in jobs):
        return chosen, "the part of the job with the least for each rank"
    raise _several(profiles)


def _several(profiles: Profiles) -> InputError:
    return InputError(
        "it describes several containers that differ",
        f"Choose one with --select: {', '.join(job.name for job in profiles)}.",
    )
