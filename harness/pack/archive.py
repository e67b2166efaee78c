"""Makes a pack: a checkout's layout, a launcher, and a cache with runc in it."""

import io
import tarfile
from importlib.metadata import distribution
from pathlib import Path, PurePosixPath

from harness.conda.lock import Lock
from harness.conda.prefix import ensure_installed, prefix_of
from harness.host import paths
from harness.host.progress import Progress
from harness.pack.command import CACHE

FOLDER = "ddp-harness-pack"
_LEFT_OUT = {"__pycache__", "bundled", "samples", paths.RECORDS_FOLDER}


def packed(runc: Lock | None, progress: Progress) -> bytes:
    """A .tar.gz."""
    parts = {
        "run": Path(__file__).with_name("launcher.py"),
        "harness": paths.PACKAGE,
        "scenarios": paths.bundled("scenarios"),
        "containers": paths.bundled("containers"),
        **_yaml(),
    }
    if runc:
        ensure_installed(runc, "runc", progress)
        prefix = prefix_of(runc)
        parts[f"{CACHE}/{prefix.relative_to(paths.cache().parent)}"] = prefix
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=6) as tar:
        for name, source in parts.items():
            tar.add(source.resolve(), f"{FOLDER}/{name}", filter=_as_packed)
    return archive.getvalue()


def _yaml() -> dict[str, Path]:
    """The one library that a run may need, for a CDI specification. Its compiled part is spare."""
    found = {}
    for file in distribution("PyYAML").files or ():
        if file.name == "LICENSE" or (file.parts[0] == "yaml" and file.suffix == ".py"):
            found[f"yaml/{file.name}"] = Path(file.locate())
    return found


def _as_packed(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Nobody's, and open to all, whoever made it and with whatever umask."""
    _, part, *below = PurePosixPath(member.name).parts
    if part != CACHE and _LEFT_OUT.intersection(below):
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if part == "run" or member.mode & 0o100 else 0o644
    return member
