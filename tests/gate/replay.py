"""Answers the gate's runs from saved records, so that its rules are tested with no container.

Each folder of records/ is from a real run on stack:reference. A replay takes the place of its
specification, and of the limits that it read back.
"""

import json
import sys
from pathlib import Path

from harness.core.record import RankReport, Record, Sample
from harness.core.sizes import GIB
from harness.runner import runners
from harness.runner.store import Store
from harness.runtimes.protocol import Obstacle

RECORDS = Path(__file__).parent / "records"
TARGET = f"env:{sys.prefix}"


class Host:
    """16 GiB and four cores. It has no GPU, and cannot impose the limits in `lacking`."""

    name = "runc"
    host_memory = 16 * GIB
    host_cpus = 4

    def __init__(self, lacking):
        self._lacking = {"gpus", *lacking}

    def obstacles(self, limits):
        return [Obstacle(name, f"no {name}", "") for name in self._lacking & limits.named().keys()]

    def prepare(self, filesystem):
        return filesystem

    def close(self):
        pass


def replay(monkeypatch, answer, lacking=()):
    """`answer` names the record for a specification, or gives None for a clean one."""

    def once(self, spec, run):
        if "harness.inside.probe" in spec.command:
            return saved("probe", spec)
        is_a_trial_of_limits = spec.command[-1] == ""
        name = None if is_a_trial_of_limits else answer(spec)
        if name == "unproved":
            return Record(spec=spec, exit_code=1)
        return saved(name or ("clean-ranks" if spec.ranks else "clean-command"), spec)

    monkeypatch.setattr(runners, "open_runtime", lambda *_: Host(lacking))
    monkeypatch.setattr(Store, "once", once)


def saved(name, spec):
    fields = json.loads((RECORDS / name / "record.json").read_text())
    del fields["format"]
    fields.update(
        samples=tuple(Sample(*sample) for sample in fields["samples"]),
        reports=tuple(RankReport(**one) for one in fields["reports"]) if spec.ranks else (),
        readback={**fields.get("readback", {}), **as_asked(spec.limits)},
    )
    return Record(spec=spec, log=(RECORDS / name / "output.log").read_text(), **fields)


def as_asked(limits):
    seen = json.loads(json.dumps(limits.named()))
    return {
        **seen,
        "oom_killer": limits.oom_killer is not False,
        "seccomp": limits.seccomp is not False,
        "capabilities": limits.capabilities,
        "denied_syscalls": limits.denied_syscalls,
        "ptrace_scope": None,
    }
