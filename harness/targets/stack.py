"""`stack:NAME` and `stack:NAME+package=version`: a root filesystem from conda-forge."""

import hashlib
import re
import threading
from contextlib import suppress
from pathlib import Path

from harness.conda import eviction, layout, machines, manifest
from harness.conda.lock import Lock, Unsolvable, read_lock, write_lock
from harness.conda.prefix import ensure_installed, prefix_of, take_if_whole
from harness.core.errors import HostError, InputError, Unsupported
from harness.host import disk, locks
from harness.host.progress import Progress
from harness.runtimes.filesystem import Tree
from harness.targets.bytecode import compile_bytecode
from harness.targets.definition import ABSENT, ANY, EXACTLY, Definition, read_definition
from harness.targets.protocol import ImageConfig

_PREFIX = "/opt/stack"
_OVERRIDE = re.compile(r"([a-z0-9_][a-z0-9_.-]*)(==?)([a-z0-9][a-z0-9_.]*?)(\.\*)?")
_PACKAGE_NAMES = {"torch": "pytorch"}


class Stack:
    runtimes: tuple[str, ...] = ("runc", "docker", "slurm")
    config: ImageConfig | None = None

    def __init__(self, text: str, progress: Progress, *, source: Path | None = None) -> None:
        """`source` is a folder that `fetch` filled, to build from in place of the network."""
        base, *changes = text.split("+")
        self.name = f"stack:{text}"
        self.definition = read_definition(base)
        self.lock = self._base_lock = _lock_of(self.definition)
        if (machine := machines.of_lock(self.lock).name) != machines.host_name():
            self.runtimes = ("docker", "slurm")
            page = "docs/how-to/set-up-a-host.md"
            progress(f"{self.name} is for {machine}, so runc cannot run it: see {page}")
        self._progress = progress
        self._source = source
        self._lock_name = ""
        self._building = threading.Lock()
        self._failure: HostError | None = None
        if changes:
            self.lock = self._variant(dict(map(_parse_override, changes)))
        self.digest = f"sha256:{self.lock.digest}"

    @property
    def is_built(self) -> bool:
        return prefix_of(self.lock).exists()

    def fetch(self, folder: Path) -> None:
        """Puts all that a build needs into `folder`. Raises OSError if that cannot be written."""
        from harness.conda.download import download

        download(self.lock.packages, folder, self._progress)
        if self._lock_name:
            write_lock(self.lock, folder / self._lock_name)

    def filesystem(self) -> Tree:
        self._build()
        machine = machines.of_lock(self.lock)
        programs, libraries = f"{_PREFIX}/bin", f"{_PREFIX}/{machine.sysroot}/lib64"
        return Tree(
            label=f"{self.definition.name}-{self.lock.digest[:16]}",
            folders={_PREFIX: prefix_of(self.lock)},
            links={
                **dict.fromkeys(("/bin", "/usr/bin"), programs),
                **dict.fromkeys(machine.library_folders, libraries),
            },
            env={"PATH": programs},
            is_sealed=True,
            check_whole=self._check_whole,
        )

    def _check_whole(self) -> None:
        if damage := manifest.damage(prefix_of(self.lock)):
            cause = f"{self.name} was damaged in the cache while in use: {damage}"
            raise HostError(cause, "Run again, which mends it.")

    def _build(self) -> None:
        """A failure is kept, or each scenario in turn would wait for the same dead mirror."""
        with self._building:
            if self._failure:
                raise self._failure
            try:
                ensure_installed(
                    self.lock,
                    self.name,
                    self._progress,
                    used_at=_PREFIX,
                    finish=self._finish,
                    source=self._source,
                )
            except HostError as error:
                self._failure = error
                raise

    def _variant(self, overrides: dict[str, str]) -> Lock:
        """Solved once and kept, so that the name goes on meaning the same files, offline too."""
        key = hashlib.sha256(f"{self.lock.digest} {sorted(overrides.items())}".encode()).hexdigest()
        self._lock_name = f"variant-{key[:16]}.lock"
        path = layout.prefixes_folder() / self._lock_name
        with disk.writing_to_cache(self.name), locks.locked(locks.in_cache(path.stem)):
            if self._source:
                lock = self._fetched_lock(self._source / self._lock_name)
            else:
                with suppress(HostError):  # not there, or damaged
                    disk.note_use(path)
                    return read_lock(path)
                lock = self._solve(overrides)
            path.parent.mkdir(exist_ok=True)
            write_lock(lock, path)
            eviction.trim_variant_locks()
            return lock

    def _fetched_lock(self, path: Path) -> Lock:
        if not path.exists():
            way_out = f"Run `ddp-harness stack fetch {self.name} --to FOLDER` with this release."
            raise InputError(f"{self.name} was not fetched into {path.parent}", way_out)
        return read_lock(path)

    def _solve(self, overrides: dict[str, str]) -> Lock:
        self._progress(f"solving {self.name}")
        try:
            return _solve_variant(self.definition, self.lock, overrides)
        except Unsolvable as error:
            raise Unsolvable(f"{self.name} cannot be built: {error.cause}", error.way_out) from None

    def _finish(self, prefix: Path) -> None:
        (prefix / "bin/sh").unlink(missing_ok=True)
        (prefix / "bin/sh").symlink_to("bash")
        self._progress("  compiling bytecode, since the containers cannot write any")
        base = prefix_of(self._base_lock) if take_if_whole(self._base_lock) else None
        compile_bytecode(prefix, borrowing_from=base)


def package_name(text: str) -> str:
    """conda-forge's name for what the user calls `text`."""
    return _PACKAGE_NAMES.get(text.lower(), text.lower())


def _lock_of(definition: Definition) -> Lock:
    machine = machines.chosen()
    if machine != machines.X86_64 and not definition.lock_file.exists():
        raise Unsupported(
            f"stack:{definition.name} is not locked for {machine.name}",
            f"Run `ddp-harness stack lock {definition.name}`, or give an image or env:PATH as the "
            f"target. For an engine that runs x86-64 programs, set {machines.SETTING}=x86_64.",
        )
    return read_lock(definition.lock_file)


def _parse_override(text: str) -> tuple[str, str]:
    if not (match := _OVERRIDE.fullmatch(text.lower())):
        way_out = "Write +PACKAGE=VERSION, as in stack:reference+ucx=1.17."
        raise InputError(f"'+{text}' does not name a package and a version", way_out)
    name, operator, version, wildcard = match.groups()
    exact = operator == EXACTLY and not wildcard and version != ABSENT
    return package_name(name), EXACTLY + version if exact else version


def _solve_variant(base: Definition, lock: Lock, overrides: dict[str, str]) -> Lock:
    """A version of the stack moves only if it cannot be held together with those before it."""
    from harness.conda.channel import solve

    def attempt(definition: Definition) -> Lock:
        return solve(definition.specs(overrides), staying_near=lock)

    loose = base.with_other_builds()
    for definition in (base, loose):
        with suppress(Unsolvable):
            return attempt(definition)
    held: list[str] = []
    solved = attempt(loose.holding(held))
    for package, version in base.versions.items():
        if version != ANY and package not in overrides:
            with suppress(Unsolvable):
                solved = attempt(loose.holding([*held, package]))
                held.append(package)
    with suppress(Unsolvable):
        return attempt(base.holding(held))
    return solved
