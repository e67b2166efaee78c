"""What one invocation has on this host, found without the harness's own bookkeeping.

Its processes on the host carry a mark in their environment. Its containers are those that runc
was asked for, or that the engine made from an image of its own. So other people's never count.
"""

import os
import shlex
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.core.errors import one_line
from harness.host.progress import to_stderr
from harness.inside import procfs
from harness.runtimes.runc.binary import OVERRIDE, find_runc
from harness.targets.stack import Stack

# Python 3.6 and no torch, so that a container takes a fraction of a second.
STACK = "reference+python=3.6+pytorch=none+mpi4py=none+numpy=none+packaging=none"


@dataclass(frozen=True)
class Witness:
    """Learns the name of each container that is started with its target and environment."""

    runtime: str
    target: str
    names: Callable[[], list[str]]
    containers: Callable[[], list[str]] = list
    env: dict[str, str] = field(default_factory=dict)
    # The engine's networks that are new, and the namespaces that it still holds for our containers.
    networks: Callable[[], list[str]] = list
    # The host's, from before any container.
    interfaces: list[tuple[int, str]] = field(default_factory=socket.if_nameindex)


def witness(runtime: str, folder: Path) -> AbstractContextManager[Witness]:
    return _runc_witness(folder) if runtime == "runc" else _docker_witness()


@contextmanager
def _runc_witness(folder: Path) -> Iterator[Witness]:
    Stack(STACK, to_stderr).filesystem()
    log, wrapper = folder / "runc-names", folder / "runc"
    log.touch()
    wrapper.write_text(
        "#!/bin/sh\nfor last; do :; done\n"
        f'case " $* " in *" run "*) echo "$last" >>{shlex.quote(str(log))};; esac\n'
        f'exec {shlex.quote(str(find_runc(to_stderr)))} "$@"\n'
    )
    wrapper.chmod(0o755)
    env = {OVERRIDE: str(wrapper)}
    yield Witness("runc", f"stack:{STACK}", lambda: log.read_text().split(), env=env)


@contextmanager
def _docker_witness() -> Iterator[Witness]:
    from harness.runtimes.docker.engine import connect
    from harness.runtimes.docker.images import ensure_imported
    from harness.runtimes.docker.removal import remove

    label, names = f"witness-{uuid.uuid4().hex}", list[str]()
    client: Any = connect()
    earlier, sandboxes = [one["Id"] for one in client.networks()], list[str]()

    def listen() -> None:
        for event in events:
            if event["Action"] == "create":
                names.append(event["Actor"]["ID"])
            else:
                with suppress(OSError):  # it has ended already
                    found = client.inspect_container(event["Actor"]["ID"])
                    sandboxes.append(found["NetworkSettings"]["SandboxKey"])

    def networks() -> list[str]:
        """A namespace is held by a mount. The engine removes the bare file a minute later."""
        new = [f"network {one['Name']}" for one in client.networks() if one["Id"] not in earlier]
        return new + [f"namespace {path}" for path in sandboxes if os.path.ismount(path)]

    def containers() -> list[str]:
        return [found["Id"] for found in client.containers(all=True, filters={"label": label})]

    with closing(client):
        base = ensure_imported(client, Stack(STACK, to_stderr).filesystem(), to_stderr)
        model = client.create_container(base)
        image = client.commit(model, changes=[f"LABEL {label}=1"])["Id"]
        client.remove_container(model)
        events = client.events(filters={"label": label, "event": ["create", "start"]}, decode=True)
        threading.Thread(target=listen, daemon=True).start()
        try:
            yield Witness("docker", f"image:{image}", names.copy, containers, networks=networks)
        finally:
            events.close()
            for container in containers():
                remove(client, container)  # the reaper or the engine may be at it too
            client.remove_image(image, noprune=True)


def processes(file: str, *words: str) -> list[int]:
    """Those in whose /proc/PID/FILE one of the words stands. A zombie holds nothing."""
    found = []
    for path in Path("/proc").glob(f"[0-9]*/{file}"):
        with suppress(OSError):
            text = path.read_text(errors="replace")
            if any(word in text for word in words) and path.with_name("cmdline").read_bytes():
                found.append(int(path.parent.name))
    return found


def cgroups(names: list[str]) -> list[Path]:
    folders = (folder for folder, _, _ in os.walk("/sys/fs/cgroup"))
    return [Path(folder) for folder in folders if any(name in folder for name in names)]


def mounts(names: list[str]) -> list[str]:
    """In the mount namespace of any process."""
    found = set[str]()
    for pid in processes("mountinfo", *names):
        with suppress(OSError):
            lines = Path(f"/proc/{pid}/mountinfo").read_text(errors="replace").splitlines()
            found.update(line.split()[4] for line in lines if any(name in line for name in names))
    return sorted(found)


def leftovers(seen: Witness, mark: str) -> Iterator[str]:
    """The cheapest looks come first."""
    yield from map(_described, processes("environ", mark))
    yield from (f"container {name}" for name in seen.containers())
    names = seen.names()
    yield from map(_described, processes("cgroup", *names))
    yield from map(_described, processes("cmdline", f"--hold={mark}"))  # with no cgroup, too
    yield from (f"cgroup {folder}" for folder in cgroups(names))
    yield from (f"mount {place}" for place in mounts(names))
    # Under runc a namespace is held only by a process or a mount of those above.
    yield from seen.networks()
    yield from (f"interface {name}" for _, name in {*socket.if_nameindex()} ^ {*seen.interfaces})


def _described(pid: int) -> str:
    command = (procfs.text(f"/proc/{pid}/cmdline") or "").replace("\0", " ")
    return f"process {pid} ({one_line(command, 80)})"


def holds_within(seconds: float, condition: Callable[[], object]) -> bool:
    """Looking takes at most a quarter of a core, which the harness may need."""
    deadline, spent = time.monotonic() + seconds, time.thread_time()
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(max(0.01, 3 * (time.thread_time() - spent)))
        spent = time.thread_time()
    return True
