"""Runs one case of a reproducer, and says on its last line how that ended.

A job has passed only if it exits 0, every rank hands in the right result, and the symptom's text
is absent. Each of several nodes runs its part with --node, and one more container, given no
command, conducts them through files in a folder that they share.

Usage: python run_case.py CASE [--node N] [--control RESULTS] [-- COMMAND...]
"""

import argparse
import hashlib
import json
import os
import re
import sys
import time
from types import SimpleNamespace
from typing import Any, Dict, List, Optional, Pattern, Sequence

from harness.inside import layout, reading, wiring
from harness.inside.channel import Channel
from harness.inside.conductor import SURVIVORS_SECONDS, Conductor, Role
from harness.inside.procfs import patiently
from harness.inside.supervisor import SAMPLE_SECONDS, Supervisor, supervise
from harness.inside.text import lines_of, plain

PASSED, SYMPTOM, OTHER_FAILURE = 0, 10, 11
CASES_FILE = layout.LIBRARY_FOLDER + "/cases.json"
SHARED_FOLDER = layout.ROOT + "/shared"


class Node:
    """Gathers one supervisor's events."""

    def __init__(self, plan: Dict[str, Any]) -> None:
        self.plan = plan
        self.log = bytearray()
        self.stacks = ""
        self.end: Dict[str, Any] = {}
        self._shm = self._peak_shm = 0

    def take(self, event: Dict[str, Any]) -> None:
        if event["event"] == "limits":
            self._shm = event["readback"]["shm"]
        elif event["event"] == "log":
            self.log += event["data"].encode("latin-1")
        elif event["event"] == "sample":
            self._peak_shm = max(self._peak_shm, event["sample"][1])
        elif event["event"] == "stacks":
            self.stacks += event["text"]
        elif event["event"] == "end":
            self.end = dict(event, seconds=time.monotonic())

    def seen(self, ending: Dict[str, Any]) -> reading.Seen:
        results = (json.loads(text, parse_constant=lambda _: None) for text in self.end["reports"])
        known = {
            **self.plan,
            **self.end,
            **ending,
            "shm_was_full": self._peak_shm >= self._shm,
            "reports": [SimpleNamespace(**result) for result in results],
            "lines": lines_of(plain(self.log.decode("utf-8", "replace"))),
            "stack_lines": lines_of(plain(self.stacks)),
        }
        return reading.Seen(*(known[name] for name in reading.Seen._fields))


class Job:
    def __init__(self, plans: List[Dict[str, Any]]) -> None:
        self.nodes = [Node(plan) for plan in plans]
        self.requests: List[List[str]] = [[] for _ in plans]
        self.conductor = Conductor(
            [Role(*plan["role"]) for plan in plans],
            plans[0]["patience"],
            SURVIVORS_SECONDS,
            lambda node, request: self.requests[node].append(request),
            wiring.cut_off,
        )

    def take(self, node: int, event: Dict[str, Any]) -> None:
        self.nodes[node].take(event)
        self.conductor.hear(node, event)

    def requests_for(self, node: int) -> List[str]:
        requests, self.requests[node] = self.requests[node], []
        return requests


class OwnChannel(Channel):
    """For a job of one node, whose supervisor and conductor are this one process."""

    def __init__(self, job: Job) -> None:
        self.streams = []
        self._job = job

    def emit(self, event: str, **fields: Any) -> None:
        show(fields.get("data", "").encode("latin-1") + fields.get("text", "").encode())
        self._job.take(0, dict(fields, event=event))

    def requests(self, ready: List[Any]) -> List[str]:
        return self._job.requests_for(0)


def conduct(job: Job) -> None:
    """Until every node has ended, or should have."""
    files = [(open_shared(n, "events"), open_shared(n, "requests")) for n in range(len(job.nodes))]
    unfinished = [b""] * len(files)
    give_up = time.monotonic() + job.nodes[0].plan["last_deadline"]
    while not job.conductor.is_over and time.monotonic() < give_up:
        time.sleep(SAMPLE_SECONDS)
        job.conductor.keep_time()
        for node, (events, requests) in enumerate(files):
            *lines, unfinished[node] = (unfinished[node] + os.read(events, 1 << 22)).split(b"\n")
            for line in filter(None, lines):
                job.take(node, json.loads(line.decode()))
            os.write(requests, "".join(f"{one}\n" for one in job.requests_for(node)).encode())
    for one in job.nodes:
        printed = (one.log.decode("utf-8", "replace") + one.stacks).splitlines()
        show("".join(f"{reading.labelled(one.plan['name'], line)}\n" for line in printed).encode())


def open_shared(node: int, kind: str) -> int:
    """Whichever end comes first makes it, and the two need not be of one user."""
    usual = os.umask(0)
    file = os.open(f"{SHARED_FOLDER}/{node}.{kind}", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
    os.umask(usual)
    return file


def judge(job: Job, symptom: Dict[str, Any], control: Optional[str]) -> int:
    if not job.conductor.is_over:
        show(b"\nfailed in another way: a node did not report\n")
        return OTHER_FAILURE
    endings = (job.conductor.ending_of(n, one.end["exit_code"]) for n, one in enumerate(job.nodes))
    nodes = [node.seen(ending) for node, ending in zip(job.nodes, endings)]
    results = json.dumps(reading.results_of(nodes), sort_keys=True)
    digest = hashlib.sha256(results.encode()).hexdigest()[:16]
    patterns = [re.compile(text) for text in symptom["patterns"]]
    sought = reading.Sought(symptom["kind"], patterns, symptom["evidence"])
    outcome, detail = reading.read(nodes, sought, first_match, (control or digest) == digest)
    right = f"{len(reading.results_of(nodes))} rank(s) got the right result"
    lead = reading.lead_of(nodes)
    doomed = [node.plan["name"] for node in job.nodes if Role(*node.plan["role"]).strike]
    spared = [node.name for node in nodes if node.name in doomed and not node.struck]
    if spared:
        code, words = OTHER_FAILURE, f"failed in another way: nothing befell {spared[0]}"
    elif outcome == "clean":
        code, words = PASSED, f"passed: {right}"
    elif outcome == ("noisy" if sought.kind == "Noise" else "symptom"):
        ending = "it hung" if lead.timed_out else f"exit {lead.exit_code}"
        code, words = SYMPTOM, f"failed as reported: {right if outcome == 'noisy' else ending}"
        words += f": {detail}"
    else:
        lapse = "exit 0, but " if lead.exit_code == 0 and not detail.startswith("exit 0") else ""
        code, words = OTHER_FAILURE, f"failed in another way: {lapse}{detail}"
    peak = max(node.end["peak_memory"] or 0 for node in job.nodes)
    show(f"\npeak memory: {peak >> 20} MiB\nresults: {digest}\n{words}\n".encode())
    return code


def first_match(patterns: Sequence[Pattern[str]], lines: Sequence[str]) -> Optional[str]:
    return next((line for pattern in patterns for line in lines if pattern.search(line)), None)


def show(data: bytes) -> None:
    while data:
        data = data[patiently(os.write, 1, data) :]


def main(arguments: List[str]) -> int:
    own = arguments.index("--") if "--" in arguments else len(arguments)
    parser = argparse.ArgumentParser()
    parser.add_argument("case")
    parser.add_argument("--node", type=int, help="Which of several this is.")
    parser.add_argument("--control", help="The control's results, which noise must leave alone.")
    options, command = parser.parse_args(arguments[:own]), arguments[own + 1 :]
    with open(CASES_FILE) as file:
        declared = json.load(file)
    plans = declared["cases"][options.case]
    plan = dict(plans[options.node or 0], command=command)
    # The script gives every variable, those too that would be taken for the image's and unset.
    plan["env"] = {name: os.environ[name] for name in plan["env"] if name in os.environ}
    if options.node is not None:
        os.dup2(open_shared(options.node, "requests"), 0)
        os.dup2(open_shared(options.node, "events"), 1)
        supervise(plan)
        return 0
    job = Job(plans)
    if command:
        Supervisor(plan, OwnChannel(job)).run()
    else:
        conduct(job)
    return judge(job, declared["symptom"], options.control)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
