"""The options of `docker run`, wherever they are written."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, TypeVar

from harness.core.errors import InputError, unknown
from harness.core.limits import CPU_PERIOD_MICROSECONDS
from harness.inside.secrecy import shown
from harness.profiles import env_files, origins, start, values
from harness.profiles.draft import Draft, is_shm
from harness.profiles.profile import ALL, DEFAULT_FILTER, ELSEWHERE, SCRATCH, VOLUME, Origin

T = TypeVar("T")

# Docker's and Podman's options that take no value.
_SWITCHES = {
    *("detach", "disable-content-trust", "help", "init", "interactive", "no-healthcheck"),
    *("oom-kill-disable", "privileged", "publish-all", "quiet", "read-only", "rm", "sig-proxy"),
    *("tty", "use-api-socket", "env-host", "http-proxy", "no-hostname", "no-hosts", "passwd"),
    *("read-only-tmpfs", "replace", "rmi", "rootfs", "tls-verify", "unsetenv-all"),
}
_LIMITS = (
    *("shm-size", "memory", "memory-swap", "cpus", "cpu-quota", "cpu-period", "cpuset-cpus"),
    *("pids-limit", "ulimit", "cap-add", "cap-drop", "security-opt", "gpus", "ipc", "read-only"),
)
# Those of Docker's that take one. An option that we do not know is reported.
_VALUED = re.compile(
    r"add-host|annotation|attach|blkio-weight(-device)?|cgroup-parent|cgroupns|cidfile|detach-keys"
    r"|cpu-(count|percent|rt-period|rt-runtime|shares)|cpuset-mems|device(-[a-z-]+)?|dns(-[a-z]+)?"
    r"|domainname|entrypoint|env(-file)?|expose|group-add|health-[a-z-]+|hostname|io-max[a-z]+|ip6?"
    r"|isolation|kernel-memory|label(-file)?|link(-local-ip)?|log-(driver|opt)|mac-address|mount"
    r"|memory-(reservation|swappiness)|name|network|net(work)?-alias|oom-score-adj|pid|platform"
    r"|publish|pull|restart|runtime|stop-(signal|timeout)|storage-opt|sysctl|tmpfs|user(ns)?|uts"
    r"|volume(-driver|s-from)?|workdir"
)
_LETTERS = {
    "a": "attach",
    "c": "cpu-shares",
    "d": "detach",
    "e": "env",
    "h": "hostname",
    "i": "interactive",
    "l": "label",
    "m": "memory",
    "p": "publish",
    "P": "publish-all",
    "q": "quiet",
    "t": "tty",
    "u": "user",
    "v": "volume",
    "w": "workdir",
}
_NAMES_OPTIONS = re.compile("OPT|ARG|FLAG|PARAM|MOUNT|VOL|ENV|GPU|EXTRA|@", re.IGNORECASE)
_NAMES_IMAGE = re.compile("IMAGE|IMG|TAG", re.IGNORECASE)


@dataclass(eq=False)
class Option:
    name: str
    # As the file spells it: -m or --memory.
    flag: str
    value: str
    # Which of the words that were parsed it was read from.
    words: slice = field(default_factory=lambda: slice(0))

    @property
    def key(self) -> str:
        return self.value.partition("=")[0]

    @property
    def label(self) -> str:
        """Enough to find it by, and never a variable's value."""
        if self.name in ("env", "ulimit", "security-opt"):
            return f"{self.flag} {shown(re.split('[=:]', self.value)[0])}"
        if self.name in ("volume", "mount", "tmpfs"):
            return f"{self.flag} ...{shown(mount_of(self).target)}"
        return self.flag


@dataclass
class Mount:
    target: str
    source: str = ""
    # As `--mount type=` has it. Empty where only the source's spelling tells.
    kind: str = ""
    writable: bool = True
    size: str = ""
    noexec: bool = False
    # Whether a driver or its options say what the volume holds, as for NFS.
    driven: bool = False

    def origin(self, folder: Path | None) -> Origin:
        """`folder` is what a relative source starts from."""
        if self.kind == "tmpfs":
            return SCRATCH
        if self.kind in ("", "volume") and re.fullmatch(r"(\w[\w.-]*)?", self.source):
            return ELSEWHERE if self.driven else VOLUME
        return origins.on_host(self.source, folder) if self.kind in ("", "bind") else ELSEWHERE

    @property
    def covers_shm(self) -> bool:
        return is_shm(self.target) or self.target.rstrip("/") == "/dev"


@dataclass
class Options:
    given: list[Option] = field(default_factory=list)
    # The image, and the command after it.
    rest: list[str] = field(default_factory=list)
    # Expansions that stand where options would.
    unknown: list[str] = field(default_factory=list)

    def every(self, *names: str) -> list[Option]:
        return [option for option in self.given if option.name in names]

    def text(self, name: str) -> str:
        return "".join(option.value for option in self.every(name)[-1:])

    def take(self, draft: Draft, name: str, parser: Callable[[str], T]) -> T | None:
        found = self.every(name)
        return draft.parse(f"--{name}", found[-1].value, parser) if found else None


def parse(words: Sequence[str]) -> Options:
    options, left = Options(), list(reversed(words))
    while left:
        start, known = len(words) - len(left), len(options.given)
        word = left.pop()
        if word == "--":
            break
        if word.startswith("--"):
            flag, equals, value = word.partition("=")
            name = {"--net": "network"}.get(flag, flag[2:])
            if not equals:
                alone = not _is_known(name) and "".join(left[-1:]).startswith("-")
                value = "true" if name in _SWITCHES or alone else _value_of(flag, left)
            options.given.append(Option(name, flag, value))
        elif word.startswith("-"):
            options.given += _letters(word[1:], left)
        elif _hides_options(word, left):
            options.unknown += values.unknown_sources(word)
        else:
            left.append(word)
            break
        for option in options.given[known:]:
            option.words = slice(start, len(words) - len(left))
    options.rest = left[::-1]
    return options


def _is_known(name: str) -> bool:
    return name in _SWITCHES or name in _LIMITS or bool(_VALUED.fullmatch(name))


def _report_strangers(options: Options, draft: Draft) -> None:
    for source in options.unknown:
        draft.drop(f"the options in {shown(source)} are left out: they are not in the file")
    for option in options.given:
        if not _is_known(option.name):
            if get_close_matches(option.name[:80], _LIMITS, cutoff=0.8):
                raise unknown("option", shown(option.flag), (f"--{name}" for name in _LIMITS))
            draft.drop(f"{shown(option.flag)} is left out: it is not an option of Docker 28")


def _value_of(flag: str, left: list[str]) -> str:
    if not left:
        raise InputError(f"{shown(flag)} has no value", "Give it one.")
    return left.pop()


def _letters(letters: str, left: list[str]) -> list[Option]:
    found: list[Option] = []
    for index, letter in enumerate(letters):
        if letter not in _LETTERS:
            raise InputError(f"docker run has no option -{shown(letter)}", "Correct it.")
        name, attached = _LETTERS[letter], letters[index + 1 :]
        if name not in _SWITCHES or attached.startswith("="):
            value = attached.removeprefix("=") if attached else _value_of(f"-{letter}", left)
            return [*found, Option(name, f"-{letter}", value)]
        found.append(Option(name, f"-{letter}", "true"))
    return found


def _hides_options(word: str, left: list[str]) -> bool:
    """Whether an unknown word is more options, or the image."""
    if not re.fullmatch("\0[^\0]*\0", word) or not left:
        return False
    if _NAMES_OPTIONS.search(word):
        return True
    return not _NAMES_IMAGE.search(word) and left[-1].startswith(("-", "\0"))


def short_mount(text: str) -> Mount:
    """`[SOURCE:]TARGET[:OPTIONS]`."""
    parts = text.split(":")
    if len(parts) == 1 or (len(parts) == 2 and not parts[1].startswith(("/", "\0"))):
        parts.insert(0, "")
    if len(parts) > 2 and re.fullmatch(r"[A-Za-z]", parts[0]) and parts[2].startswith("/"):
        parts[:2] = [parts[0] + ":" + parts[1]]  # a Windows drive
    return Mount(parts[1], parts[0], writable="ro" not in ",".join(parts[2:]).split(","))


def tmpfs_mount(text: str) -> Mount:
    target, _, settings = text.partition(":")
    fields = _fields(settings)
    # The last wins, and one that is not in the file may be `exec`.
    said = [flag for flag in settings.split(",") if flag in ("exec", "noexec") or flag[:1] == "\0"]
    noexec = said[-1:] in ([], ["noexec"])
    return Mount(target, "", "tmpfs", "ro" not in fields, fields.get("size", ""), noexec)


def mount_of(option: Option) -> Mount:
    if option.name != "mount":
        return (tmpfs_mount if option.name == "tmpfs" else short_mount)(option.value)
    fields = _fields(option.value)
    return Mount(
        fields.get("target") or fields.get("dst") or fields.get("destination", ""),
        fields.get("source") or fields.get("src", ""),
        fields.get("type", "volume"),
        fields.get("readonly", fields.get("ro", "false")).lower() in ("false", "0"),
        fields.get("tmpfs-size", ""),
        noexec=fields.get("type") == "tmpfs",
        driven="volume-opt" in fields or fields.get("volume-driver", "local") != "local",
    )


def _fields(text: str) -> dict[str, str]:
    pairs = (part.strip('"').partition("=") for part in text.split(","))
    return {key.lower(): value for key, _, value in pairs}


def apply_mount(draft: Draft, mount: Mount, origin: Origin) -> None:
    draft.mount(mount.target, origin, writable=False)
    if not mount.covers_shm:
        draft.mount(mount.target, origin, writable=mount.writable, host=bool(mount.source))
        if mount.target.rstrip("/") == "/tmp":
            draft.tmp_noexec = mount.noexec and mount.writable
        if mount.target.rstrip("/") == "/tmp" and mount.size and not mount.size.endswith("%"):
            draft.tmp = draft.parse("the size of the tmpfs on /tmp", mount.size, values.docker_size)
    elif mount.kind != "tmpfs":
        draft.mount(mount.target, origin, host=True)
        draft.host_shm("a mount covers it")
    elif mount.size.endswith("%") or mount.size in ("", "0"):
        draft.host_shm("the tmpfs on it grows with the host's memory")
    else:
        draft.shm = draft.parse("the size of the tmpfs on /dev/shm", mount.size, values.docker_size)


def apply_namespaces(draft: Draft, *, ipc: str, network: str, pid: str) -> None:
    if ipc == "host" or ipc.startswith(("container:", "service:")):
        draft.host_shm(f"it is {'the host' if ipc == 'host' else 'another container'}'s")
        draft.refuse("a shared IPC namespace")
    elif ipc == "none":
        draft.cannot_tell("the size of /dev/shm", "with the IPC mode none it is not mounted")
    else:
        draft.parse("the IPC mode", ipc, str)
    if network == "host":
        draft.refuse("the host's network")
    if pid == "host":
        draft.refuse("the host's process namespace")


def note_open_files(draft: Draft, ulimits: Iterable[str]) -> None:
    if "nofile" not in ulimits:
        draft.assume("the ulimit nofile is this host's; Docker 29's default soft limit is 1024")


def seccomp_of(security_option: str) -> str | None:
    match = re.fullmatch(r"seccomp[=:]\s*(.+)", security_option)
    return match and {"builtin": DEFAULT_FILTER}.get(match[1], match[1])


def cpu_limit(
    cpus: float | None, quota: int | None, period: int | None, pinned: int | None
) -> float:
    by_quota = quota / (period or CPU_PERIOD_MICROSECONDS) if quota and quota > 0 else None
    return min(filter(None, (cpus, by_quota, pinned)), default=0)


def cpuset(text: str) -> int:
    span = r"\d{1,4}(?:-\d{1,4})?"
    values.matching(rf"(?:{span}(?:,{span}){{0,1000}})?", text, "a list of CPUs such as 0-3,8")
    spans = [[int(end) for end in part.split("-")] for part in text.split(",") if part.strip()]
    return len({cpu for span in spans for cpu in range(span[0], span[-1] + 1)})


def gpu_count(text: str) -> int | Literal["all"]:
    return ALL if text in (ALL, "-1") else values.count(text)


def _gpus(text: str) -> int | Literal["all"]:
    rule = """all, a count, or devices in inner quotes: '"device=0,1"'"""
    try:
        parts = next(csv.reader([text]), [])
    except csv.Error:
        raise ValueError(rule) from None
    pairs = (part.rpartition("=") for part in parts)
    fields = {key or "count": value for key, _, value in pairs}
    if not fields or {"device", "count"} <= set(fields):
        raise ValueError(rule)
    if "device" in fields:
        return ALL if fields["device"] == ALL else len(fields["device"].split(","))
    return gpu_count(fields.get("count", "1"))


def visible_gpus(draft: Draft) -> int | Literal["all"]:
    """Under the nvidia runtime."""
    visible = draft.env.get("NVIDIA_VISIBLE_DEVICES", ALL)
    if visible is None or visible == ALL or "\0" in visible:
        return ALL
    return 0 if visible in ("", "none", "void") else len(visible.split(","))


def apply_vendor(draft: Draft, *drivers: str) -> None:
    """Once the GPUs and devices are read. Docker's GPUs are NVIDIA's unless something says AMD."""
    if "amd" in drivers:
        draft.gpu_vendor = "amd"
    elif draft.gpus:
        draft.gpu_vendor = draft.gpu_vendor or "nvidia"


def apply_device(draft: Draft, device: str) -> None:
    if device.partition(":")[0] == "/dev/kfd" or device.startswith("amd.com/gpu="):
        draft.gpu_vendor, draft.gpus = "amd", ALL
        draft.assume("the job has all the AMD GPUs of its host")
    if device == "nvidia.com/gpu=all":
        draft.gpus = ALL
    elif not device.startswith("nvidia.com/gpu="):
        draft.refuse(f"the device {shown(device.partition(':')[0])}")
    elif draft.gpus != ALL:
        draft.gpus += 1


def _ulimit(text: str) -> tuple[int, int]:
    soft, _, hard = text.partition(":")
    return values.bound(soft), values.bound(hard or soft)


def read(options: Options, draft: Draft, origin_of: Callable[[Mount], Origin]) -> None:
    _report_strangers(options, draft)
    _read_limits(options, draft)
    _read_security(options, draft)
    apply_namespaces(draft, **{name: options.text(name) for name in ("ipc", "network", "pid")})
    for option in options.every("volume", "mount", "tmpfs"):
        mount = mount_of(option)
        mount.driven |= option.name == "volume" and options.text("volume-driver") not in (
            "",
            "local",
        )
        apply_mount(draft, mount, origin_of(mount))
    for option in options.every("env-file"):
        env_files.apply(draft, option.value, env_files.literal)
    for option in options.every("env"):
        name, equals, value = option.value.partition("=")
        draft.env[name] = value if equals else None
    if options.text("runtime") == "nvidia":
        draft.gpus = visible_gpus(draft)
    draft.gpus = options.take(draft, "gpus", _gpus) or draft.gpus
    for option in options.every("device"):
        apply_device(draft, option.value)
    apply_vendor(draft, options.text("runtime"), _fields(options.text("gpus")).get("driver", ""))
    draft.architecture = start.architecture_of(options.text("platform"))
    draft.working_folder = options.text("workdir")
    for option in options.every("volumes-from", "use-api-socket", "env-host", "sysctl"):
        draft.refuse(option.flag)


def _read_limits(options: Options, draft: Draft) -> None:
    draft.shm = options.take(draft, "shm-size", values.docker_size) or draft.shm
    draft.memory = options.take(draft, "memory", values.docker_size)
    draft.memory_and_swap(options.take(draft, "memory-swap", values.docker_swap))
    draft.oom_killer = not options.take(draft, "oom-kill-disable", values.switch)
    draft.pids = options.take(draft, "pids-limit", values.integer)
    draft.cpus = cpu_limit(
        options.take(draft, "cpus", values.number),
        options.take(draft, "cpu-quota", values.integer),
        options.take(draft, "cpu-period", values.count),
        options.take(draft, "cpuset-cpus", cpuset),
    )
    for option in options.every("ulimit"):
        name, equals, bounds = option.value.partition("=")
        pair = draft.parse(f"--ulimit {shown(name)}", bounds if equals else name, _ulimit)
        draft.ulimit(name, *(pair or (None, None)))


def _read_security(options: Options, draft: Draft) -> None:
    draft.privileged = bool(options.take(draft, "privileged", values.switch))
    draft.read_only = bool(options.take(draft, "read-only", values.switch))
    draft.user = options.take(draft, "user", values.user)
    if options.every("group-add"):
        draft.added_groups("--group-add")
    draft.cap_add = [option.value for option in options.every("cap-add")]
    draft.cap_drop = [option.value for option in options.every("cap-drop")]
    for option in options.every("security-opt"):
        draft.seccomp = seccomp_of(option.value) or draft.seccomp
