"""The records of one invocation: a folder for each run, named by its specification."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict
from pathlib import Path

from harness.core.record import RankReport, Record, Sample
from harness.core.spec import Spec
from harness.host import disk, locks, paths
from harness.runner import retention

FORMAT = 1


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._bounds = retention.bounds()
        self._has_begun = False

    def log_of(self, spec: Spec) -> Path:
        return self.folder / spec.digest / "output.log"

    def stacks_of(self, spec: Spec) -> Path:
        return self.log_of(spec).with_name("stacks.txt")

    def once(self, spec: Spec, run: Callable[[], Record]) -> Record:
        """Runs `spec` unless this invocation has, in this process or in another xdist worker."""
        log = self.log_of(spec)
        path = log.with_name("record.json")
        with ExitStack() as held:
            with self._writing():
                if not self._has_begun:  # two threads may both do it, to no harm
                    retention.begin(self.folder, self._bounds)
                    self._has_begun = True
                held.enter_context(locks.locked(log.with_name(".lock")))
            if path.exists():
                return _read(spec, path, log)
            record = run()
            with self._writing():
                self._write(spec, record, path)
            return record

    def _write(self, spec: Spec, record: Record, path: Path) -> None:
        """The record itself comes last, so that one which is there is whole."""
        self.log_of(spec).write_bytes(record.log.encode())
        if record.stacks:
            self.stacks_of(spec).write_bytes(record.stacks.encode())
        fields = {name: value for name, value in asdict(record).items() if name != "log"}
        paths.write_atomically(path, json.dumps({"format": FORMAT, **fields}, indent=1) + "\n")

    def _writing(self) -> AbstractContextManager[None]:
        way_out = "Make room (`ddp-harness clean --records`), or run in another folder."
        return disk.writing("a run's record", self.folder.parent, way_out)


def _read(spec: Spec, path: Path, log: Path) -> Record:
    fields = json.loads(path.read_text())
    del fields["format"]
    fields.update(
        spec=spec,
        samples=tuple(Sample(*sample) for sample in fields["samples"]),
        reports=tuple(RankReport(**report) for report in fields["reports"]),
        log=log.read_bytes().decode(),
    )
    return Record(**fields)
