"""What a probe found, kept for the next invocation. No verdict is ever kept.

A probe's result follows from its specification, which holds the target's digest; from the probe's
own code; and from what the host gives a container. All three are in the key.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from harness.core import typed_json
from harness.core.errors import HostError
from harness.core.facts import Facts
from harness.core.spec import Spec
from harness.host import disk, paths
from harness.runner.payload import library

_MOST_KEPT = 200


def folder() -> Path:
    return paths.cache() / "facts"


def place_of(spec: Spec, surroundings: str) -> Path | None:
    """None for a probe that an entrypoint, a mount or a private variable may sway."""
    if any(node.entry or node.mounts or node.private_env for node in spec.nodes):
        return None
    key = json.dumps(
        [repr(spec), surroundings, library(), [*Facts.__annotations__]], sort_keys=True
    )
    with suppress(HostError):  # there is no cache
        return folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    return None


def recall(place: Path) -> Facts | None:
    with suppress(OSError, ValueError, typed_json.Misshapen):
        facts = typed_json.build(Facts, json.loads(place.read_bytes()))
        disk.note_use(place)
        return facts
    return None


def keep(place: Path, facts: Facts) -> None:
    """A cache that cannot be written costs only time."""
    with suppress(OSError):
        place.parent.mkdir(exist_ok=True)
        paths.write_atomically(place, json.dumps(asdict(facts), default=sorted), is_lasting=False)
        for old in disk.oldest_first(place.parent.glob("*.json"))[:-_MOST_KEPT]:
            old.unlink()
