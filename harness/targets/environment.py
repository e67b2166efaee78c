"""`env:PATH`: a virtual or conda environment on this host, seen read-only under runc."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import InputError
from harness.core.sizes import MIB
from harness.host import paths
from harness.inside import procfs
from harness.runtimes.filesystem import Tree, host_system
from harness.targets.protocol import ImageConfig


class Environment:
    runtimes: tuple[str, ...] = ("runc", "slurm", "process")
    config: ImageConfig | None = None

    def __init__(self, text: str) -> None:
        self.name = f"env:{text}"
        self._prefix = Path(os.path.abspath(os.path.expanduser(text)))
        self._python = self._prefix / "bin" / "python3"
        if not text or not os.path.isfile(self._python):
            raise InputError(
                f"{self.name} is not an environment: there is no {self._python}",
                "Give the folder of a virtual or conda environment.",
            )
        self._pythons = _pythons_behind(self._python)
        self._base_prefix = self._pythons[-1].resolve().parent.parent
        for folder in (self._prefix.resolve(), self._base_prefix):
            if (home := paths.home()) and home.resolve().is_relative_to(folder):
                raise InputError(
                    f"{self.name} would show {folder}, and so the home folder, to the container",
                    "Use an environment whose Python is installed in a folder of its own.",
                )
        installed = ("conda-meta/*.json", "lib/python3*/site-packages/*-info")
        names = sorted(str(path) for pattern in installed for path in self._prefix.glob(pattern))
        listing = "\n".join([str(self._prefix), str(self._python.resolve()), *names])
        self.digest = f"sha256:{hashlib.sha256(os.fsencode(listing)).hexdigest()}"

    def filesystem(self) -> Tree:
        system = host_system()
        folders = dict(system.folders)
        # Each keeps the path by which it is known: scripts and links have that written into them.
        for folder in sorted({self._prefix, self._prefix.resolve(), *self._base_prefix_names()}):
            if not _is_below(folder, [*folders, *system.links]):
                folders[str(folder)] = folder.resolve()
        links = dict(system.links)
        for link in self._pythons:
            if not _is_below(link, [*folders, *links]):
                links[str(link)] = str(link.resolve())
        env = {"PATH": f"{self._prefix / 'bin'}:{system.env['PATH']}"}
        return replace(system, label=self.digest[7:23], folders=folders, links=links, env=env)

    def _base_prefix_names(self) -> list[Path]:
        """pyenv and uv reach one installation through links, such as 3.12 for 3.12.1."""
        names = (link.parent.parent for link in self._pythons)
        return [self._base_prefix, *(name for name in names if name.resolve() == self._base_prefix)]


def _pythons_behind(python: Path, before: Sequence[Path] = ()) -> list[Path]:
    """Each link on the way from an environment's interpreter to its base installation's."""
    chain = [*before, python]
    while chain[-1].is_symlink():
        chain.append(Path(os.path.normpath(chain[-1].parent / chain[-1].readlink())))
    # An environment made with --copies names its base only in this file.
    settings = procfs.head(os.path.realpath(chain[-1].parent.parent / "pyvenv.cfg"), MIB) or b""
    home = re.search(r"^home\s*=\s*(.+)", os.fsdecode(settings), re.MULTILINE)
    if home and os.path.isfile(base := Path(home[1].strip(), "python3")) and base not in chain:
        return _pythons_behind(base, chain)
    return chain


def _is_below(path: Path, folders: list[str]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
