"""The records of one invocation: a folder for each run, named by its specification."""

import json
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.core.record import NodeRecord, RankReport, Record, Sample
from harness.core.spec import NodeSpec, Spec
from harness.core.words import published
from harness.host import disk, locks, paths
from harness.inside.secrecy import WITHHELD, shown_value, without_known
from harness.runner import retention
from harness.runner.masking import masked

FORMAT = 1
_LOG, _STACKS, _RECORD = "output.log", "stacks.txt", "record.json"
_TRACES = "traces.jsonl"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.secrets: frozenset[str] = frozenset()
        self._bounds = retention.bounds()
        self._has_begun = False

    def log_of(self, spec: Spec) -> Path:
        return self.folder / spec.digest / _LOG

    def stacks_of(self, spec: Spec) -> Path:
        return self.log_of(spec).with_name(_STACKS)

    def once(self, spec: Spec, run: Callable[[], Record]) -> Record:
        """Runs `spec` unless this invocation has, in this process or in another xdist worker."""
        log = self.log_of(spec)
        path = log.with_name(_RECORD)
        with ExitStack() as held:
            with self._writing():
                if not self._has_begun:  # two threads may both do it, to no harm
                    retention.begin(self.folder, self._bounds)
                    self._has_begun = True
                held.enter_context(locks.locked(log.with_name(".lock")))
            if path.exists():
                return Record(tuple(map(read_node, spec.nodes, _folders(spec, log.parent))))
            record = masked(run(), self.secrets)
            with self._writing():
                _write(record, log.parent, self.secrets)
            return record

    def _writing(self) -> AbstractContextManager[None]:
        way_out = "Make room (`ddp-harness clean --records`), or run in another folder."
        return disk.writing("a run's record", self.folder.parent, way_out)


def read_node(spec: NodeSpec, folder: Path) -> NodeRecord:
    fields = json.loads((folder / _RECORD).read_text())
    del fields["format"]
    fields.update(
        spec=spec,
        sockets=tuple(fields.get("sockets", ())),
        samples=tuple(Sample(*sample) for sample in fields["samples"]),
        reports=tuple(RankReport(**report) for report in fields["reports"]),
        log=(folder / _LOG).read_bytes().decode(),
        traces=(folder / _TRACES).read_bytes().decode() if (folder / _TRACES).exists() else "",
    )
    return NodeRecord(**fields)


def _folders(spec: Spec, folder: Path) -> list[Path]:
    """Each of several nodes has one of its own, laid out as that of a run on one node."""
    return [folder / node.name for node in spec.nodes] if spec.nodes[1:] else [folder]


def _write(record: Record, folder: Path, secrets: Collection[str]) -> None:
    for node, own in zip(record.nodes, _folders(record.spec, folder), strict=True):
        fields = asdict(node)
        del fields["log"], fields["traces"]
        _withhold_secrets(fields["spec"], secrets)
        if node.traces:
            own.mkdir(exist_ok=True)
            (own / _TRACES).write_bytes(node.traces.encode())
        _write_files(own, node.log, node.stacks, fields)
    if record.nodes[1:]:
        names = [node.spec.name for node in record.nodes]
        _write_files(folder, record.log, record.stacks, {"nodes": names})


def _withhold_secrets(spec: dict[str, Any], secrets: Collection[str]) -> None:
    """An image's entrypoint, a scenario or a copied file may hold one, and records are uploaded."""
    spec["private_env"] = dict.fromkeys(spec["private_env"], WITHHELD)
    if spec["tracing"]:
        spec["files"] = dict.fromkeys(spec["files"], WITHHELD)
    for part, words in ((spec, "command"), (spec["entry"], "words")):
        if part:
            part[words] = [without_known(word, secrets) for word in published(part[words])]
            part["env"] = {
                name: without_known(shown_value(name, value), secrets)
                for name, value in part["env"].items()
            }


def _write_files(folder: Path, log: str, stacks: str, fields: dict[str, Any]) -> None:
    """The record itself comes last, so that one which is there is whole."""
    folder.mkdir(exist_ok=True)
    (folder / _LOG).write_bytes(log.encode())
    if stacks:
        (folder / _STACKS).write_bytes(stacks.encode())
    text = json.dumps({"format": FORMAT, **fields}, indent=1)
    paths.write_atomically(folder / _RECORD, text + "\n")
