"""How many ranks a container's command starts."""

import re
from collections.abc import Iterable

_PER_NODE = re.compile(r"(?:--nproc[_-]per[_-]node|-npernode)[= ]+([1-9]\d{0,3})(?!\S)")
_MPI = re.compile(r"\b(?:mpirun|mpiexec|horovodrun)\b.{0,500}? --?np?[= ]+([1-9]\d{0,3})(?!\S)")
_SEVERAL_NODES = re.compile(r" (-H|--?host|--?hostfile|--?machinefile)\b")


def ranks_of(words: Iterable[str], *, one_node: bool = True) -> int | None:
    command = " ".join(" ".join(words)[:10_000].split())
    match = _PER_NODE.search(command)
    if not match and one_node and not _SEVERAL_NODES.search(command):
        match = _MPI.search(command)
    return int(match[1]) if match else None
