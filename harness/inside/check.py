"""Runs one case of a reproducer, and says on its last line how that ended.

A job has passed only if it exits 0, every rank hands in the right result, and the symptom's text
is absent. Usage: python run_case.py [--ranks N] [--deadline S] -- COMMAND...
"""

import argparse
import json
import math
import os
import re
import select
import sys
import time
from typing import Any, Dict, List, Optional, Tuple

from harness.inside import cgroup, layout, stacks, supervisor
from harness.inside.procfs import patiently
from harness.inside.watch import Watch

PASSED, SYMPTOM, OTHER_FAILURE = 0, 10, 11
SYMPTOM_FILE = layout.LIBRARY_FOLDER + "/symptom.json"


class Run:
    def __init__(self, plan: Dict[str, Any]) -> None:
        self.log = bytearray()
        self.exit_code: Optional[int] = None
        self.shm_was_full = False
        self.most_memory = self.most_cache = 0
        for folder in supervisor.FOLDERS:
            os.mkdir(folder)
        self.watch = Watch(plan["ranks"], plan["patience"])
        self._output, theirs = os.pipe()
        workload = os.fork()
        if workload == 0:
            supervisor.become_workload(plan, theirs)
        give_up = time.monotonic() + plan["deadline"]
        while self.exit_code is None and time.monotonic() < give_up and not self.watch.is_stuck():
            self._look(supervisor.SAMPLE_SECONDS)
            self.exit_code = supervisor.reap(workload)
        self._look(0)
        self.reports, self.unread_report = supervisor.read_reports()
        if self.exit_code is None:
            self._show(stacks.collect(supervisor.STACKS_SECONDS).encode())

    def _look(self, seconds: float) -> None:
        if patiently(select.select, [self._output], [], [], seconds)[0]:
            self._show(patiently(os.read, self._output, 1 << 20))
            self.watch.restart()
        self.shm_was_full |= patiently(os.statvfs, "/dev/shm").f_bfree == 0
        memory, cache = cgroup.usage() or (0, 0)
        self.most_memory = max(self.most_memory, memory)
        self.most_cache = max(self.most_cache, cache)

    def _show(self, data: bytes) -> None:
        self.log += data
        while data:
            data = data[patiently(os.write, 1, data) :]

    def peak_memory(self) -> int:
        return max(self.most_memory, (cgroup.peak_with_cache() or 0) - self.most_cache)

    def has(self, evidence: Optional[str]) -> bool:
        if evidence == "oom-kill":
            return bool(cgroup.oom_kills())
        if evidence == "memory-full":
            return bool(cgroup.memory_limit_hits()) and not cgroup.oom_kills()
        return evidence is None or self.shm_was_full


def judge(run: Run, ranks: int, symptom: Dict[str, Any]) -> Tuple[int, str]:
    lines = [line.strip() for line in run.log.decode("utf-8", "replace").splitlines()]
    found = (line for pattern in symptom["patterns"] for line in lines if re.search(pattern, line))
    line = next(found, None)
    kind, ending = _ending(run, ranks)
    if kind == "Noise" and line is None:
        return PASSED, f"passed: {ending}"
    detail = f"{ending}: {line}" if line else ending
    text_fits = line or not symptom["patterns"]
    if kind == symptom["kind"] and text_fits and run.has(symptom["evidence"]):
        return SYMPTOM, f"failed as reported: {detail}"
    return OTHER_FAILURE, f"failed in another way: {detail}"


def _ending(run: Run, ranks: int) -> Tuple[Optional[str], str]:
    """Which kind of symptom this ending could be, and the ending in words."""
    if run.exit_code is None:
        stuck = run.watch.finding()
        return None if stuck is False else "Hang", "it hung" if stuck else "it ran out of time"
    kills = f" after {cgroup.oom_kills()} OOM kill(s)" if cgroup.oom_kills() else ""
    if run.exit_code or kills:
        return "Crash" if run.exit_code else None, f"exit {run.exit_code}{kills}"
    if run.unread_report:
        return None, f"exit 0, but {run.unread_report}"
    reports = [json.loads(text) for text in run.reports if text]
    reported = sorted(report["rank"] for report in reports)
    if reported != list(range(ranks)):
        return None, f"exit 0, but of {ranks} rank(s) these reported: {reported}"
    for report in reports:
        if not agrees(report["result"], report["expected"], report["tolerance"]):
            words = "exit 0, but rank {rank} computed {result!s:.80}, not {expected!s:.80}"
            return "WrongResult", words.format(**report)
    return "Noise", f"{ranks} rank(s) got the right result"


def agrees(result: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(expected, dict):
        same_keys = isinstance(result, dict) and result.keys() == expected.keys()
        return same_keys and agrees([result[k] for k in expected], [*expected.values()], tolerance)
    if isinstance(expected, list):
        same_length = isinstance(result, list) and len(result) == len(expected) > 0
        return same_length and all(agrees(a, b, tolerance) for a, b in zip(result, expected))
    if {type(result), type(expected)} in ({float}, {int, float}):
        close = math.isclose(result, expected, rel_tol=tolerance, abs_tol=tolerance / 100)
        return close and math.isfinite(result)
    return expected not in (None, "") and type(result) is type(expected) and result == expected


def main(arguments: List[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--deadline", type=float, default=120)
    parser.add_argument("--patience", type=float, help="End it once it stands still this long.")
    parser.add_argument("--keep", action="append", default=[], help="Never unset this variable.")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args(arguments)
    with open(SYMPTOM_FILE) as file:
        symptom = json.load(file)
    kept = {name: os.environ[name] for name in options.keep}
    plan = {**vars(options), "library": layout.LIBRARY_FOLDER, "core_dumps": False}
    plan.update(unset=symptom["unset"], env=kept, default_env={})
    run = Run(plan)
    code, words = judge(run, options.ranks, symptom)
    sys.stdout.buffer.write(f"\npeak memory: {run.peak_memory() >> 20} MiB\n{words}\n".encode())
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
