"""Fits a profile to the host: what is larger is clamped down, and what cannot be had is named."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import PurePosixPath
from typing import NamedTuple

from harness.core.facts import Facts
from harness.core.limits import UNLIMITED, Limits, format_ulimit
from harness.core.sizes import GIB, MIB, format_size
from harness.core.spec import is_cluster_setting
from harness.jobs.demand import Demand
from harness.jobs.fabrics import fabrics_in
from harness.profiles.profile import ALL, HOST, UNCONFINED, Profile
from harness.results.document import Clamp

MOST_PIDS = 8192
_PAGE = 4096
_TEMPORARY_FOLDERS = ("TMPDIR", "TEMP", "TMP")
# A rank that imports a CUDA build of torch, with its workers, takes about this much.
_MEMORY_PER_RANK = GIB
_UNNAMED_ON_A_CLUSTER = 16 * GIB


@dataclass(frozen=True, kw_only=True)
class Host:
    memory: int
    cpus: float
    pids: float = math.inf
    cgroup_version: int = 1
    # Then the sizes are its largest node's, and it is asked for what the profile asks for.
    is_cluster: bool = False
    has_shm_within_memory: bool = False
    # Then whole cores can stand in for a quota, and the /tmp that is there for a volume.
    has_own_confinement: bool = False
    facts: Facts
    # Why these limits cannot be imposed, or None if they can.
    refusal: Callable[[Limits], str | None]

    @property
    def most_memory(self) -> int:
        return self.memory * 3 // 4 // MIB * MIB

    @property
    def most_pids(self) -> int:
        return int(min(MOST_PIDS, self.pids * 3 / 4))

    @property
    def most_shm(self) -> int:
        """The size of /dev/shm on a Linux host."""
        return self.memory // 2 // MIB * MIB


@dataclass(frozen=True, kw_only=True)
class Fitted:
    limits: Limits
    env: Mapping[str, str] = field(default_factory=dict)
    demand: Demand = field(default_factory=Demand)
    # Those of `limits` that the profile does not ask for.
    safety_caps: tuple[str, ...] = ()
    clamps: tuple[Clamp, ...] = ()
    # The profile's restrictions that are not in force, each with the reason.
    unimposed: tuple[str, ...] = ()


class _Wish(NamedTuple):
    """One setting. A grant that the host refuses has a tighter fallback; a restriction has none."""

    name: str
    words: str
    limits: Limits
    fallback: tuple[str, Limits] | None = None


def wanted_demand(profile: Profile, asked: Mapping[str, int]) -> Demand:
    """Unless the user says otherwise, a rank for each that the file starts, or for each GPU."""
    gpus = profile.gpus if profile.gpus != ALL else 0
    return Demand(**{"ranks": profile.ranks or max(gpus, Demand.ranks), **asked})


def fit(profile: Profile, demand: Demand, host: Host) -> Fitted:
    """GPUs are left out: only the user's command can use them, and `fit_gpus` is for that."""
    clamps: list[Clamp] = []
    unimposed: list[str] = []
    wishes = [
        *_sizes(profile, host, clamps),
        *_process(profile, host, clamps),
        *_user(profile, host, unimposed),
    ]
    if host.refusal(_combined(wishes)):
        wishes = [_settled(wish, host, clamps, unimposed) for wish in wishes]
    limits = _combined(wishes)
    caps = [name for name in ("memory", "pids") if getattr(profile, name) is None]
    return Fitted(
        limits=limits,
        env=_environment(profile, clamps),
        demand=_demand(demand, host, clamps),
        safety_caps=tuple(name for name in caps if name in limits.named()),
        clamps=tuple(clamps),
        unimposed=tuple(unimposed),
    )


def fit_gpus(profile: Profile, host: Host) -> int:
    """How many the host has is not known beforehand, so "all" gets one."""
    counts = dict.fromkeys([1] if profile.gpus == ALL else [profile.gpus, min(profile.gpus, 1)])
    return next((count for count in counts if count and not host.refusal(Limits(gpus=count))), 0)


def refers_to_what_is_absent(name: str, profile: Profile) -> bool:
    """Whether a variable names a volume or a fabric, which the job has and the gate has not."""
    value = profile.env[name]
    is_on_a_volume = any(_is_on_a_volume(path, profile) for path in value.split(":"))
    return is_on_a_volume or bool(fabrics_in(name, value))


def _combined(wishes: list[_Wish]) -> Limits:
    added = sorted(name for wish in wishes for name in wish.limits.cap_add or ())
    limits = reduce(Limits.overlaid, (wish.limits for wish in wishes))
    return replace(limits, cap_add=tuple(added) or None)


def _settled(wish: _Wish, host: Host, clamps: list[Clamp], unimposed: list[str]) -> _Wish:
    if not (refusal := host.refusal(wish.limits)):
        return wish
    if wish.fallback is None:
        unimposed.append(f"{wish.name} ({wish.words}): {refusal}")
        return wish._replace(limits=Limits())
    used, limits = wish.fallback
    # It replaces any clamp to a value that the host turns out to refuse too.
    clamps[:] = [clamp for clamp in clamps if clamp.limit != wish.name]
    if used != wish.words:
        clamps.append(Clamp(wish.name, wish.words, used, "this host cannot grant more"))
    return wish._replace(limits=limits)


def _sizes(profile: Profile, host: Host, clamps: list[Clamp]) -> Iterator[_Wish]:
    def clamped(name: str, wanted: int | None, most: int, unbounded: str) -> tuple[int, str]:
        words = unbounded if wanted is None else format_size(wanted)
        if wanted is None or wanted > most:
            reason = f"the host has {format_size(host.memory)} of memory"
            clamps.append(Clamp(name, words, format_size(most), reason))
        return most if wanted is None else min(wanted, most), words

    if host.is_cluster:
        memory, words = _memory_of_a_cluster(profile, host, clamps)
    else:
        memory, words = clamped("memory", profile.memory, host.most_memory, "no limit")
    swap = 0
    if profile.swap and not host.is_cluster:
        most = host.facts.host_swap
        swap = most if profile.swap == UNLIMITED else min(profile.swap, most)
        if swap != profile.swap:
            wanted = "no limit" if profile.swap == UNLIMITED else format_size(profile.swap)
            clamps.append(Clamp("swap", wanted, format_size(swap), "the host has no more"))
    if profile.memory is None or (profile.memory >= host.memory and not host.is_cluster):
        own = words if profile.memory is None else f"the host's {format_size(host.memory)}"
        yield _Wish("memory", words, Limits(memory=memory, swap=swap or None), (own, Limits()))
    elif host.is_cluster:  # whose own settings decide on swap, as they will for the job
        yield _Wish("memory", words, Limits(memory=memory))
    else:
        yield _Wish("memory", words, Limits(memory=memory, swap=swap))

    bound = None if profile.shm == HOST else profile.shm
    if host.is_cluster:
        words = "the host's" if bound is None else format_size(bound)
        shm = min(bound or memory, memory) if host.has_shm_within_memory else bound or memory
        if bound and shm < bound:
            clamps.append(
                Clamp("shm", words, format_size(shm), "a pod has no more than its memory")
            )
    else:
        shm, words = clamped("shm", bound, host.most_shm, "the host's")
    yield _Wish("shm", words, Limits(shm=max(shm, _PAGE)), _unsized_shm(bound, words, host))
    yield from _counts(profile, host, clamps)


def _memory_of_a_cluster(profile: Profile, host: Host, clamps: list[Clamp]) -> tuple[int, str]:
    if profile.memory:
        return profile.memory // MIB * MIB, format_size(profile.memory)
    memory = min(host.most_memory, _UNNAMED_ON_A_CLUSTER)
    reason = "the cluster is asked for no more, unless the file names a limit"
    clamps.append(Clamp("memory", "no limit", format_size(memory), reason))
    return memory, "no limit"


def _unsized_shm(bound: int | None, words: str, host: Host) -> tuple[str, Limits] | None:
    """Where it cannot be sized, the one that is there will do unless it is an easier test."""
    own = host.facts.shm
    if bound is None and host.is_cluster:
        return words, Limits()
    return (format_size(own), Limits()) if own and own <= (bound or own) else None


def _counts(profile: Profile, host: Host, clamps: list[Clamp]) -> Iterator[_Wish]:
    if (
        profile.cpus and profile.cpus >= host.cpus and not host.is_cluster
    ):  # the host's own cores are the limit
        if profile.cpus > host.cpus:
            clamps.append(
                Clamp("cpus", f"{profile.cpus:g}", f"{host.cpus:g}", "the host has no more")
            )
    elif profile.cpus:
        words, cores = f"{profile.cpus:g}", Limits(cores=int(profile.cpus))
        wish = _Wish("cpus", words, Limits(cpus=max(profile.cpus, 0.01)))
        has_cores = host.has_own_confinement and cores.cores == profile.cpus
        yield wish._replace(fallback=(words, cores)) if has_cores else wish
    if profile.pids and profile.pids <= host.most_pids:
        yield _Wish("pids", str(profile.pids), Limits(pids=profile.pids))
    else:
        words = str(profile.pids or "no limit")
        if host.most_pids < MOST_PIDS:
            reason = f"the harness's own cgroup allows {host.pids:.0f}"
            clamps.append(Clamp("pids", words, str(host.most_pids), reason))
        elif profile.pids:
            clamps.append(Clamp("pids", words, str(MOST_PIDS), "more could harm the host"))
        yield _Wish("pids", words, Limits(pids=host.most_pids), (words, Limits()))


def _process(profile: Profile, host: Host, clamps: list[Clamp]) -> Iterator[_Wish]:
    for name, bounds in profile.ulimits.items():
        yield _ulimit(name, bounds, host.facts.ulimits[name][1])
    for name in profile.cap_add:
        yield _Wish(name, "added", Limits(cap_add=(name,)), ("not added", Limits()))
    if profile.cap_drop:
        yield _Wish("cap_drop", ", ".join(profile.cap_drop), Limits(cap_drop=profile.cap_drop))
    if profile.seccomp == UNCONFINED:
        yield _Wish("seccomp", UNCONFINED, Limits(seccomp=False), ("a default filter", Limits()))
    elif profile.deny_syscalls:
        denial = Limits(deny_syscalls=tuple(sorted(profile.deny_syscalls)), fixed_filter=True)
        yield _Wish("seccomp", profile.seccomp, denial)
    if not profile.oom_killer and host.cgroup_version == 2:
        clamps.append(Clamp("the OOM killer", "off", "on", "Docker discards that on cgroup v2"))
    elif not profile.oom_killer:
        yield _Wish("the OOM killer", "off", Limits(oom_killer=False))
    if profile.read_only:
        yield _Wish("the root filesystem", "read-only", Limits(read_only=True))
    if _has_temporary_volume(profile):
        yield _tmp(profile, host, clamps)


def _tmp(profile: Profile, host: Host, clamps: list[Clamp]) -> _Wish:
    size = max(min(profile.tmp or host.most_shm, host.most_shm), _PAGE)
    if host.has_shm_within_memory:  # as is any folder that it keeps in memory
        size = min(size, _memory_of_a_cluster(profile, host, [])[0])
    noexec = profile.tmp_noexec
    folders = (PurePosixPath(profile.env.get(name, "")) for name in _TEMPORARY_FOLDERS)
    others = (str(folder) for folder in folders if not folder.is_relative_to("/tmp"))
    if noexec and any(_is_on_a_volume(folder, profile) for folder in others):
        noexec = False
        clamps.append(Clamp("/tmp", "noexec", "exec", "it stands in for another volume"))
    wish = _Wish("/tmp", "a volume", Limits(tmp=size, tmp_noexec=noexec or None))
    any_will_do = host.has_own_confinement and not (profile.tmp or noexec)
    return wish._replace(fallback=(wish.words, Limits())) if any_will_do else wish


def _user(profile: Profile, host: Host, unimposed: list[str]) -> Iterator[_Wish]:
    if profile.user is not None and (ids := host.facts.ids_of(profile.user)):
        yield _Wish("user", profile.user, Limits(user=ids))
        if groups := _supplementary_groups(profile.user, ids, host.facts):
            words = ", ".join(map(str, groups))
            yield _Wish("groups", words, Limits(groups=groups), ("none", Limits()))
    elif profile.user is not None:
        unimposed.append(f"user ({profile.user}): the target has no such account or group")


def _supplementary_groups(user: str, ids: tuple[int, int], facts: Facts) -> tuple[int, ...]:
    """Under Docker, naming a group takes the account's other groups away."""
    if ":" in user:
        return ()
    accounts = (name for name, (uid, _) in facts.users.items() if uid == ids[0])
    account = next(accounts, None) if user.isdecimal() else user
    return tuple(sorted({gid for name, gid in facts.memberships if name == account} - {ids[1]}))


def _ulimit(name: str, bounds: tuple[int, int], ceiling: int) -> _Wish:
    def lowered(bound: int) -> int:
        return bound if ceiling == UNLIMITED or 0 <= bound <= ceiling else ceiling

    tighter = (lowered(bounds[0]), lowered(bounds[1]))
    fallback = (format_ulimit(tighter), Limits(ulimits={name: tighter}))
    wish = _Wish(f"ulimit {name}", format_ulimit(bounds), Limits(ulimits={name: bounds}))
    return wish if tighter == bounds else wish._replace(fallback=fallback)


def _is_on_a_volume(path: str, profile: Profile) -> bool:
    return any(PurePosixPath(path).is_relative_to(volume) for volume in profile.volumes)


def _has_temporary_volume(profile: Profile) -> bool:
    folders = ["/tmp", *(profile.env.get(name, "") for name in _TEMPORARY_FOLDERS)]
    return any(_is_on_a_volume(folder, profile) for folder in folders)


def _environment(profile: Profile, clamps: list[Clamp]) -> dict[str, str]:
    env = dict(profile.env)
    for name, (value, reason) in profile.stand_ins.items():
        env[name] = value
        clamps.append(Clamp(name, "not set", value, reason))
    for name, value in profile.env.items():
        if is_cluster_setting(name):
            del env[name]
            clamps.append(Clamp(name, value, "not set", "the built-in job is on one node"))
        elif name in _TEMPORARY_FOLDERS and value != "/tmp" and _is_on_a_volume(value, profile):
            env[name] = "/tmp"
            clamps.append(Clamp(name, value, "/tmp", "volumes are not mounted"))
    return env


def _demand(demand: Demand, host: Host, clamps: list[Clamp]) -> Demand:
    """Fewer ranks would be an easier test of shm, so their batches grow to make up for it."""
    most = max(min(int(2 * host.cpus), host.most_memory // _MEMORY_PER_RANK), Demand.ranks)
    if demand.ranks <= most:
        return demand
    fewer = replace(demand, ranks=most)
    batch = fewer.largest_batch(demand.shm_needed) or demand.batch_bytes
    reason = "the host is too small for more"
    if demand.workers:
        reason += f"; batches of {format_size(batch)} keep the DataLoaders' shm the same"
    clamps.append(Clamp("ranks", str(demand.ranks), str(most), reason))
    return replace(fewer, batch_bytes=batch)
