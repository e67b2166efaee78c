"""Runs one specification, and turns what comes out of its nodes into a record."""

import re
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from threading import Event
from typing import Any

from harness.core.errors import Cancelled, HostError, Unsupported
from harness.core.record import NodeRecord, Record
from harness.core.spec import NodeSpec, Spec
from harness.diagnosis.readback import mismatches
from harness.host import paths
from harness.host.progress import Progress
from harness.host.timeouts import QUEUE_TIMEOUT, queue_timeout, timeout_scale
from harness.inside import layout
from harness.inside.conductor import SURVIVORS_SECONDS, Conductor, Role
from harness.runner.events import Events
from harness.runner.payload import payload
from harness.runtimes.filesystem import Filesystem
from harness.runtimes.protocol import Job, Node, Output, Queued, Runtime

# The supervisor keeps the deadline. This much later the container is killed from outside, since
# in a full cgroup whose OOM killer is off the supervisor sleeps with everything else.
GRACE_SECONDS = 5.0
_CANCEL_SECONDS = 0.2
_LAST_LOOK_SECONDS = 0.2
# No turn of the loop that follows a job takes this long, unless this process stood still.
_SUSPENDED_SECONDS = 1.0
# Where conda, micromamba, pyenv, uv and venv put one.
_FIND_A_PYTHON = """
for prefix in /usr /usr/local /opt/* /opt/*/* /opt/*/envs/* /usr/local/* /* /*/.venv /*/venv \
  /*/envs/* /root/* /root/*/envs/* /root/.*/*/* /home/*/* /home/*/.venv /home/*/*/envs/* \
  /home/*/.*/*/* /*/.pixi/envs/*; do
  "$prefix/bin/python3" -Sc 'import json; f""' 2>/dev/null && exec "$prefix/bin/python3" "$@"
done
echo '{"event": "old-python"}'
"""


def execute(
    runtime: Runtime,
    filesystems: Mapping[str, Filesystem],
    spec: Spec,
    cancel: Event | None = None,
    watched: Sequence[re.Pattern[str]] = (),
    progress: Progress = lambda _: None,
) -> Record:
    """`filesystems` are by target. A line that one of `watched` matches is kept from a flood."""
    bootstrap = (paths.PACKAGE / "inside" / "bootstrap.py").read_text()
    lifetime = max(node.deadline for node in spec.nodes) + GRACE_SECONDS
    shell_key = secrets.token_hex(16)
    # -S keeps the target's sitecustomize and .pth files out of the supervisor.
    nodes = [
        Node(
            one,
            filesystems[one.target],
            [*_python(one), "-S", "-B", "-c", bootstrap],
            partial(payload, one, spec, GRACE_SECONDS, shell_key),
        )
        for one in spec.nodes
    ]
    with runtime.submit(nodes, lifetime) as job:
        follower = _Follower(job, spec, watched)
        follower.follow(lifetime, cancel or Event(), progress)
        return follower.record()


def _python(node: NodeSpec) -> list[str]:
    return (
        ["/bin/sh", "-c", _FIND_A_PYTHON, "sh"]
        if node.python == layout.ANY_PYTHON
        else [node.python]
    )


def role_of(node: NodeSpec) -> Role:
    strike = (node.strike.action, node.strike.point) if node.strike else ()
    return Role(node.serves, *strike)


class _Follower:
    """Hands each node's output to its reader, and what that finds to the conductor."""

    def __init__(self, job: Job, spec: Spec, watched: Iterable[re.Pattern[str]]) -> None:
        self._job = job
        self._spec = spec
        self._readers = [Events(watched) for _ in spec.nodes]
        roles, patience = [*map(role_of, spec.nodes)], spec.nodes[0].patience
        grace = SURVIVORS_SECONDS * timeout_scale()
        self._conductor = Conductor(roles, patience, grace, job.ask, job.cut_off)
        self._started = self._give_up = time.monotonic()
        self._ended_after: dict[int, float] = {}
        self._lost: dict[int, str] = {}
        # Until its first output, handing a job its payload can take any time.
        self._last_turn: float | None = None
        self._suspended = 0.0
        self._queued: Queued | None = None
        self._leave_the_queue = self._started + queue_timeout()

    def follow(self, lifetime: float, cancel: Event, progress: Progress) -> None:
        self._give_up = self._started + lifetime
        try:
            for remaining in self._time_left():
                if cancel.is_set():
                    raise Cancelled
                news = self._news(min(remaining, _CANCEL_SECONDS))
                if isinstance(news, Queued):
                    self._wait_in_queue(news, lifetime, progress)
                elif news:
                    if not self._last_turn:  # the supervisor's clock has only now begun
                        self._last_turn = time.monotonic()
                        self._give_up = self._last_turn + lifetime
                    self._take(news)
                self._conductor.keep_time()
                self._end_turn()
                if self._conductor.is_over or self._lost:
                    return
        except TimeoutError:  # it takes no input, being asleep
            pass
        except OSError as error:
            broke = f"the connection to the container broke: {error}"
            self._lost = dict.fromkeys(self._unended, broke)

    def _wait_in_queue(self, news: Queued, lifetime: float, progress: Progress) -> None:
        self._started = time.monotonic()
        self._give_up = self._started + lifetime
        if self._started > self._leave_the_queue:
            cause = f"the job did not begin in {queue_timeout():g} s: {news.reason.rstrip('.')}"
            raise HostError(cause, f"Mend that, or raise {QUEUE_TIMEOUT}.")
        if news.reason and news != self._queued:
            progress(f"waiting in the queue: {news.reason}")
        self._queued = news

    def record(self) -> Record:
        return Record(tuple(map(self._record_of, range(len(self._readers)))))

    def _record_of(self, node: int) -> NodeRecord:
        reader = self._readers[node]
        ending = self._conductor.ending_of(node, reader.exit_code)
        if self._lost and node in self._unended:
            lost = self._lost.get(node)
            ending.update(lost=lost, stopped=not lost, timed_out=False, stuck=None)
        seconds = self._ended_after.get(node, self._seconds)
        suspended = round(self._suspended, 3)
        return reader.record(
            self._spec.nodes[node], round(seconds, 3), suspended=suspended, **ending
        )

    def _end_turn(self) -> None:
        if self._last_turn:
            began, self._last_turn = self._last_turn, time.monotonic()
            if self._last_turn - began > _SUSPENDED_SECONDS:
                self._suspended += self._last_turn - began

    def _news(self, timeout: float) -> Queued | Output | None:
        try:
            return self._job.receive(timeout)
        except TimeoutError:
            return None

    def _take(self, output: Output) -> None:
        reader = self._readers[output.node]
        if reader.has_ended:
            return
        if not output.data:
            self._lost[output.node] = "the container ended before it had reported how the job went"
        for event in reader.take(output.data):
            if event["event"] == "limits":
                _check_imposed(self._spec.nodes[output.node], event["readback"])
            self._conductor.hear(output.node, event)
        if reader.has_ended:
            self._ended_after[output.node] = self._seconds

    @property
    def _unended(self) -> list[int]:
        return [node for node, reader in enumerate(self._readers) if not reader.has_ended]

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def _time_left(self) -> Iterator[float]:
        """Then a last moment: a run that ended while this process was suspended is not late."""
        while (remaining := self._give_up - time.monotonic()) > 0:
            yield remaining
        self._give_up = time.monotonic() + _LAST_LOOK_SECONDS
        while (remaining := self._give_up - time.monotonic()) > 0:
            yield remaining


def _check_imposed(node: NodeSpec, readback: Mapping[str, Any]) -> None:
    """What a cluster or a pod will grant shows only there. In our own container it is a fault."""
    if node.confinement == "runtime" and (differences := mismatches(node, readback)):
        cause = f"a limit was refused: {'; '.join(differences)}"
        raise Unsupported(cause, "Use runc or docker, which impose it themselves.")
