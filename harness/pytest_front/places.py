"""Where xdist's workers run. Those of one place share their runs, and no others do."""

import re
import zlib
from pathlib import Path
from typing import Any, TypedDict

import pytest

from harness.host.paths import RECORDS_FOLDER

# Set for a worker whose arguments came in PYTEST_ADDOPTS, to what that would otherwise hold.
USUAL_ADDOPTS = "_DDP_HARNESS_USUAL_ADDOPTS"
_PLAIN = re.compile(r"(execmodel=\w+//)?(\d+\*)?popen")


class Place(TypedDict):
    """What the controller tells a worker. Its paths are the controller's."""

    # Empty for a worker that has the controller's own host and engine.
    name: str
    records: str
    root: str
    # Whether it may not see the controller's files, and so has to send its records.
    is_remote: bool


def has_other_places(config: pytest.Config) -> bool:
    is_distributed = config.getoption("dist", "no") != "no"
    return is_distributed and not all(map(_PLAIN.fullmatch, config.getoption("tx")))


def place_of(spec: Any, records: Path, root: Path) -> Place:
    """A run on one engine says nothing of another, so each has a folder of its own."""
    name = "" if _PLAIN.fullmatch(str(spec)) else re.sub(r"\W", "-", spec.id)
    is_remote = bool(not spec.popen or spec.via or spec.python)
    return Place(name=name, records=str(records / name), root=str(root), is_remote=is_remote)


def folder_of(place: Place, working_folder: Path) -> Path:
    """Where a worker keeps records. A remote one's is named, and so pruned, as any other."""
    theirs = Path(place["records"])
    if not place["is_remote"]:
        return theirs
    started, _, mark = theirs.parent.name.rpartition("-")
    own_mark = zlib.crc32(f"{mark} {place['name']}".encode()) % 16**6
    return working_folder / RECORDS_FOLDER / f"{started}-{own_mark:06x}"
