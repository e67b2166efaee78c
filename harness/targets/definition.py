"""The stacks defined in containers/stacks, and the package specifications that they stand for."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness import paths
from harness.model.checks import choice

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# What turns a conda prefix into a whole root filesystem: a C library, a shell and its tools.
_SYSTEM = ("sysroot_linux-64 2.34.*", "bash", "coreutils")
ANY = "*"
ABSENT = "none"


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    description: str
    versions: Mapping[str, str]
    builds: Mapping[str, str] = field(default_factory=dict)
    other_builds: Mapping[str, str] = field(default_factory=dict)

    @property
    def lock_file(self) -> Path:
        return _folder() / f"{self.name}.lock"

    def loosenings(self) -> list["Definition"]:
        """Itself, then with other builds allowed, then with other versions allowed too."""
        any_build = replace(self, builds={**self.builds, **self.other_builds})
        return [self, any_build, replace(any_build, versions=dict.fromkeys(self.versions, ANY))]

    def specs(self, overrides: Mapping[str, str]) -> list[str]:
        wanted = {**self.versions, **overrides}
        return [
            f"{name} {version if version == ANY else f'{version}.*'} {self.builds.get(name, ANY)}"
            for name, version in wanted.items()
            if version != ABSENT
        ] + list(_SYSTEM)


def stack_names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.toml"))


def read_definition(name: str) -> Definition:
    path = _folder() / f"{choice(name, 'stack', stack_names())}.toml"
    return Definition(name=name, **tomllib.loads(path.read_text()))


def _folder() -> Path:
    return paths.bundled("containers") / "stacks"
