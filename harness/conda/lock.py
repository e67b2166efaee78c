"""Lock files: each package's channel, file name and hash. They hold no address, so mirrors work."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.core import typed_json
from harness.core.errors import HostError, InputError
from harness.host import paths

FORMAT = 1
_NAME = re.compile(r"\w[\w.+!=-]*")
_HASH = re.compile("[0-9a-f]{64}")


class Unsolvable(InputError):
    """No set of packages meets the specifications, so there can be no lock."""


@dataclass(frozen=True)
class Package:
    channel: str
    subdir: str
    file: str
    sha256: str
    size: int
    # What the installer has to know before it opens the archive.
    noarch: str | None = None

    def __post_init__(self) -> None:
        """These become paths, and a lock may have been carried here from elsewhere."""
        names = (self.channel, self.subdir, self.file)
        named = all(map(_NAME.fullmatch, names)) and len(self.identity) == 3
        if not named or not _HASH.fullmatch(self.sha256) or self.size < 0:
            raise ValueError(f"{self.file!r:.200} is not a package")

    @property
    def stem(self) -> str:
        return self.file.removesuffix(".conda").removesuffix(".tar.bz2")

    @property
    def identity(self) -> list[str]:
        """Name, version and build."""
        return self.stem.rsplit("-", 2)

    @property
    def path(self) -> str:
        """Below a mirror."""
        return f"{self.channel}/{self.subdir}/{self.file}"


@dataclass(frozen=True)
class Lock:
    packages: tuple[Package, ...]

    @property
    def digest(self) -> str:
        hashes = sorted(package.sha256 for package in self.packages)
        return hashlib.sha256(" ".join(hashes).encode()).hexdigest()

    @property
    def versions(self) -> dict[str, str]:
        return {name: version for name, version, _ in (p.identity for p in self.packages)}

    @property
    def builds(self) -> dict[str, list[str]]:
        """Each package's version and build."""
        return {name: rest for name, *rest in (p.identity for p in self.packages)}


def read_lock(path: Path) -> Lock:
    try:
        return typed_json.build(Lock, typed_json.parse(paths.read_at_most(path, mebibytes=1)))
    except (OSError, ValueError) as error:
        raise HostError(f"the lock {path} cannot be read ({error})", "Restore it.") from None


def write_lock(lock: Lock, path: Path) -> None:
    """A line a package, so that a diff shows what moved."""
    rows = (
        json.dumps({key: value for key, value in asdict(package).items() if value is not None})
        for package in sorted(lock.packages, key=lambda package: package.identity)
    )
    body = ",\n".join(rows)
    paths.write_atomically(path, f'{{"format": {FORMAT}, "packages": [\n{body}\n]}}\n')
