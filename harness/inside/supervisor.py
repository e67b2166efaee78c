"""Process 1: reads the limits back, runs the workload, and streams what it sees as JSON lines.

The kernel ends every process in the container when this one exits. It exits when the workload
does or is stuck, at the deadline, and when standard input closes: the harness is then gone.
"""

import fnmatch
import json
import os
import re
import resource
import select
import signal
import time
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Dict, Iterator, List, Optional, Tuple

from harness.inside import cgroup, layout, procfs, stacks
from harness.inside.oom_guard import OomGuard
from harness.inside.procfs import patiently
from harness.inside.readback import read_limits, shed_ambient_capabilities
from harness.inside.watch import Watch

SAMPLE_SECONDS = 0.02
SAMPLE_STEP_BYTES = 1 << 20
# The longest wait for stacks, and what is kept for the report of the time until the last deadline.
STACKS_SECONDS, REPORTING_SECONDS = 20, 4
# Of text in one event, which JSON can make twelve times as long.
EVENT_CHARACTERS = 128 << 10
FOLDERS = (layout.READY_FOLDER, layout.REPORTS_FOLDER, layout.STACKS_FOLDER, layout.WORKING_FOLDER)


# Standard output, which `supervise` soon gives another use.
_events = 1


def supervise(plan: Dict[str, Any]) -> None:
    shed_ambient_capabilities()
    emit("limits", readback=read_limits())
    output, workload_output = os.pipe()
    with own_output_in(workload_output):
        follow(plan, output, workload_output)


@contextmanager
def own_output_in(pipe: int) -> Iterator[None]:
    """Jobs write to /proc/1/fd/1 to reach Docker's log. That must not land among the events."""
    global _events
    _events = os.dup(1)
    for stream in (1, 2):
        os.dup2(pipe, stream)
    try:
        yield
    finally:
        os.dup2(_events, 2)  # for a traceback of our own


def follow(plan: Dict[str, Any], output: int, workload_output: int) -> None:
    for folder in FOLDERS:
        os.mkdir(folder)
    meter = Meter()
    watch = Watch(plan["ranks"], plan["patience"])
    guard = OomGuard()
    workload = os.fork()
    if workload == 0:
        become_workload(plan, workload_output)
    # If the harness stops reading, being suspended say, the loop below blocks in a write.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(1))
    signal.setitimer(signal.ITIMER_REAL, plan["last_deadline"])
    # The write end stays open here too, so the pipe never reads as ready for having closed.
    exit_code = None
    while exit_code is None and meter.seconds() < plan["deadline"] and not watch.is_stuck():
        ready = patiently(select.select, [0, output], [], [], SAMPLE_SECONDS)[0]
        if 0 in ready and not patiently(os.read, 0, 4096):
            return
        if output in ready:
            forward(output)
            watch.restart()
        meter.sample()
        exit_code = reap(workload)
    if guard.has_struck():  # it would have stood still until its deadline
        exit_code = None
    if patiently(select.select, [output], [], [], 0)[0]:
        forward(output)
    meter.sample(final=True)
    reports, unread_report = read_reports()
    if exit_code is None:
        with suppress(OSError, MemoryError):  # in a full cgroup, the counters below matter more
            spare = plan["last_deadline"] - meter.seconds() - REPORTING_SECONDS
            stuck = watch.finding()
            emit("stacks", stuck=stuck, text="")  # which holds, should collecting them fail
            for part in parts(stacks.collect(min(spare, STACKS_SECONDS))):
                emit("stacks", stuck=stuck, text=part)
    emit(
        "end",
        exit_code=exit_code,
        oom_kills=cgroup.oom_kills(),
        memory_limit_hits=cgroup.memory_limit_hits(),
        pids_limit_hits=cgroup.pids_limit_hits(),
        peak_memory=meter.peak(),
        reports=reports,
        unread_report=unread_report,
    )


def emit(event: str, **fields: Any) -> None:
    # The leading newline ends anything that the interpreter itself left half-printed.
    line = ("\n" + json.dumps(dict(fields, event=event)) + "\n").encode()
    while line:
        line = line[patiently(os.write, _events, line) :]


def parts(text: str) -> List[str]:
    """At least one."""
    starts = range(0, len(text) or 1, EVENT_CHARACTERS)
    return [text[start : start + EVENT_CHARACTERS] for start in starts]


def forward(output: int) -> None:
    # Latin-1 carries any byte. No pipe holds more than this, so one read drains it.
    for part in parts(patiently(os.read, output, 1 << 20).decode("latin-1")):
        emit("log", data=part)


def become_workload(plan: Dict[str, Any], output: int) -> None:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that
            signal.signal(number, signal.SIG_DFL)
        if not plan["core_dumps"]:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # The OOM killer is to take the workload, and leave this process to tell of it.
        if not cgroup.is_exempt():
            with open("/proc/self/oom_score_adj", "w") as file:
                file.write("1000")
        unset = {name for pattern in plan["unset"] for name in fnmatch.filter(os.environ, pattern)}
        own = {name: value for name, value in os.environ.items() if name not in unset}
        env = {**plan["default_env"], **own, **plan["env"]}
        if plan["ranks"]:
            os.chdir(layout.WORKING_FOLDER)
            folders = filter(None, [plan["library"], env.get("PYTHONPATH")])
            env["PYTHONPATH"] = os.pathsep.join(folders)
        words = [encoded(word) for word in plan["command"]]
        os.execvpe(words[0], words, {encoded(name): encoded(env[name]) for name in env})
    except OSError as error:
        os.write(2, f"cannot start {plan['command'][0]}: {error}\n".encode())
    finally:
        os._exit(127)


def encoded(text: str) -> bytes:
    """In the C locale, Python 3.6 would use ASCII."""
    return text.encode("utf-8", "surrogateescape")


def reap(workload: int) -> Optional[int]:
    """Collects ended processes, orphans too. Returns the workload's exit code once it has one."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == workload:
            return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def read_reports() -> Tuple[List[str], Optional[str]]:
    """The text of each, or else why they cannot be read."""
    try:
        found = list(islice(os.scandir(layout.REPORTS_FOLDER), layout.MOST_REPORTS + 1))
    except OSError as error:
        return [], f"the folder of results cannot be read: {error.strerror}"
    if len(found) > layout.MOST_REPORTS:
        return [], f"there are more than {layout.MOST_REPORTS} results"
    reports, room = [], layout.MOST_REPORTED_BYTES
    for path in sorted(entry.path for entry in found):
        data = procfs.head(path, room + 1)
        if data is None or not re.fullmatch(b"[ -~\n]*", data):
            return [], "a result is not a file that job.report wrote"
        room -= len(data)
        if room < 0:
            return [], f"the results take more than {layout.MOST_REPORTED_BYTES >> 20} MiB"
        reports.append(data.decode())
    return reports, None


class Meter:
    """Follows shm and memory, and emits a sample whenever either has moved."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.emitted = (-SAMPLE_STEP_BYTES, 0)
        self.most_memory = 0
        self.most_cache = 0

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def sample(self, final: bool = False) -> None:
        stat = patiently(os.statvfs, "/dev/shm")
        shm = (stat.f_blocks - stat.f_bfree) * stat.f_frsize
        usage = cgroup.usage()
        memory, cache = usage or (0, 0)
        self.most_memory = max(self.most_memory, memory)
        self.most_cache = max(self.most_cache, cache)
        moved = max(abs(shm - self.emitted[0]), abs(memory - self.emitted[1]))
        just_filled = stat.f_bfree == 0 and shm != self.emitted[0]
        if final or just_filled or moved >= SAMPLE_STEP_BYTES:
            self.emitted = (shm, memory)
            emit("sample", sample=[round(self.seconds(), 3), shm, memory if usage else None])

    def peak(self) -> Optional[int]:
        """Samples can miss a short peak. The kernel's own cannot, but it counts the page cache."""
        kernel_peak = cgroup.peak_with_cache() or 0
        return max(self.most_memory, kernel_peak - self.most_cache) or None
