"""Carries records from a remote worker to the controller, on the reports that xdist sends."""

import json
import re
import shlex
from pathlib import Path

from harness.core.sizes import GIB, MIB, format_size
from harness.pytest_front.places import Place

MOST_FILE = 16 * MIB
MOST_IN_ALL = 2 * GIB
MOST_FILES = 100_000

_FILES = ("output.log", "stacks.txt", "record.json")
_NAME = re.compile(rf"[0-9a-f]{{1,64}}/(node[0-9]{{1,2}}/)?({'|'.join(map(re.escape, _FILES))})")
_CUT = b"\n[cut here to be sent; the worker's own copy is whole]\n"


class Sender:
    def __init__(self, folder: Path, root: Path, place: Place) -> None:
        self._folder = folder
        self._root = root
        self._place = place
        self._sent: set[str] = set()

    def relocated(self, text: str, declaration: Path) -> str:
        """With the controller's paths for the worker's. `text` may be JSON."""
        moves = {str(self._folder): self._place["records"]}
        if (here := declaration.parent).is_relative_to(self._root):
            there = Path(self._place["root"], here.relative_to(self._root))
            old, new = (shlex.join(["--scenarios", str(path)]) for path in (here, there))
            moves[old] = new
        if text.startswith("{"):
            moves = {json.dumps(old)[1:-1]: json.dumps(new)[1:-1] for old, new in moves.items()}
        for old, new in moves.items():
            text = text.replace(old, new)
        return text

    def parcel(self, mentioned_in: str) -> dict[str, str]:
        """The finished runs that no worker of this place has sent, and those that are mentioned.

        Another worker may have taken one of those, and crashed.
        """
        files: dict[str, str] = {}
        for run in (path.parent for path in sorted(self._folder.glob("*/record.json"))):
            mark = run / ".sent"
            if run.name not in self._sent and (run.name in mentioned_in or not mark.exists()):
                for path in (path for name in _FILES for path in run.rglob(name)):
                    files[str(path.relative_to(self._folder))] = _head_and_tail(path)
                self._sent.add(run.name)
                mark.touch()
        return files


def _head_and_tail(path: Path) -> str:
    """As Latin-1, in which each byte is one character."""
    with path.open("rb") as file:
        if path.stat().st_size <= MOST_FILE:
            return file.read(MOST_FILE).decode("latin-1")
        half = (MOST_FILE - len(_CUT)) // 2
        head = file.read(half)
        file.seek(-half, 2)
        return (head + _CUT + file.read(half)).decode("latin-1")


class Receiver:
    """A parcel is data: it chooses neither where it is written nor how much."""

    def __init__(self, records: Path) -> None:
        self._records = records
        self._bytes = 0
        self._files = 0

    def unpack(self, parcel: object, place: str) -> None:
        """Raises ValueError for one that is not as `Sender` makes them, and OSError."""
        if not isinstance(parcel, dict):
            raise ValueError("they are not files")
        for name, text in parcel.items():
            if not (isinstance(name, str) and _NAME.fullmatch(name) and isinstance(text, str)):
                raise ValueError(f"{ascii(name)[:80]} is not the file of a record")
            self._admit(len(text))
            path = self._records / place / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode("latin-1"))

    def _admit(self, size: int) -> None:
        if size > MOST_FILE:
            raise ValueError(f"a file is larger than {format_size(MOST_FILE)}")
        self._bytes, self._files = self._bytes + size, self._files + 1
        if self._bytes > MOST_IN_ALL or self._files > MOST_FILES:
            raise ValueError(f"they are over {format_size(MOST_IN_ALL)} or {MOST_FILES} files")
