"""The embedded runtime: runc, as root or rootless, with no daemon."""

import json
import os
import re
import resource
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from harness.core.errors import HostError, Unsupported, one_line
from harness.core.limits import UNLIMITED, Limits
from harness.core.spec import Confinement
from harness.host.progress import Progress
from harness.inside import procfs
from harness.inside.kernel import ULIMITS
from harness.runtimes import owner, this_host
from harness.runtimes.allowance import allowance
from harness.runtimes.containers import ALONE, Container, Place, SocketConnection, run_as_containers
from harness.runtimes.filesystem import (
    Filesystem,
    Packed,
    Root,
    Tree,
    host_system,
    with_links_kept_below,
    write_skeleton,
)
from harness.runtimes.layers import Layer, layers_of, mount_failure
from harness.runtimes.obstacles import cgroup_obstacles, start_failure
from harness.runtimes.protocol import Capacity, Job, Node, Obstacle, Runtime, patience
from harness.runtimes.runc import cgroups, image_root, image_start, nvidia, oci, removal
from harness.runtimes.runc.binary import find_runc
from harness.runtimes.runc.privileges import may_exceed_limits, way_to_namespaces

_AS_ROOT_OR_DOCKER = "Run as root, or use --runtime docker."
_PATIENCE_SECONDS = 30
_LOG, _PID = "runc.log", "pid"


class Runc(Runtime):
    name = "runc"
    confinement: Confinement = "harness"
    switch_namespace = oci.SWITCH_NAMESPACE

    def __init__(self, progress: Progress) -> None:
        self._binary = find_runc(progress)
        self._roots = image_root.Roots(progress)
        self._cgroups = cgroups.detect()
        self._gpus = nvidia.HostGpus()
        self._rootless = os.geteuid() != 0
        cpus = len(os.sched_getaffinity(0))
        # Its containers count against the cgroups above them, such as a CI job's.
        allowed = allowance(beside=self._cgroups.version == 2)
        memory = int(min(procfs.host_bytes("MemTotal"), allowed.memory))
        self.capacity = Capacity(memory, cpus, allowed.pids, self._cgroups.version)
        self._cgroup_failure = None
        failure = self._trial_failure()
        if failure and self._cgroups.controllers:  # it may be only the cgroup that is refused
            self._cgroup_failure = failure
            self._cgroups = cgroups.Cgroups(version=self._cgroups.version)
            failure = self._trial_failure()
        if failure:
            way_out = way_to_namespaces(self._rootless)
            raise Unsupported(f"runc cannot start a container here: {failure}", way_out)

    def close(self) -> None:
        """There is no connection to close."""

    def describe(self) -> str:
        version = _call([str(self._binary), "--version"]).stdout.partition("\n")[0]
        user = "rootless" if self._rootless else "as root"
        return f"{version.replace(' version', '')}, {user}, cgroup v{self._cgroups.version}"

    def obstacles(self, limits: Limits) -> list[Obstacle]:
        way_out = _AS_ROOT_OR_DOCKER if self._rootless else "Use --runtime docker."
        if self._rootless and self._cgroups.version == 2:
            way_out = "Log in to a systemd user session that delegates it, or use --runtime docker."
        if self._cgroups.systemd:
            way_out = "Set Delegate=cpu memory pids for user@.service, or use --runtime docker."
        if self._cgroup_failure:
            way_out = f"Making one failed ({self._cgroup_failure}). {way_out}"
        found = cgroup_obstacles(
            limits,
            version=self._cgroups.version,
            controllers=self._cgroups.controllers,
            swap_accounting=self._cgroups.swap_accounting,
            kernel=os.uname().release,
            privileged=may_exceed_limits(),
            way_out=way_out,
        )
        return [*self._gpus.obstacles(limits.gpus), *found, *self._process_obstacles(limits)]

    def describe_gpus(self) -> str:
        return self._gpus.driver.describe()

    def _process_obstacles(self, limits: Limits) -> Iterator[Obstacle]:
        held = procfs.capabilities("CapEff")
        if self._rootless and limits.user not in (None, (0, 0)):
            yield Obstacle("user", "a rootless container has one user", _AS_ROOT_OR_DOCKER)
        if self._rootless and limits.groups:
            yield Obstacle("groups", "a rootless container has one group", _AS_ROOT_OR_DOCKER)
        if not self._rootless and (missing := set(limits.cap_add or ()) - set(held)):
            cause = f"the harness itself lacks {', '.join(sorted(missing))}"
            yield Obstacle("cap_add", cause, "Run it where root has that capability.")
        for name, (_, hard) in (limits.ulimits or {}).items():
            ceiling = resource.getrlimit(ULIMITS.index(name))[1]
            above = ceiling != UNLIMITED and (hard == UNLIMITED or hard > ceiling)
            if above and not may_exceed_limits():
                cause = f"this user's hard limit on {name} is {ceiling}"
                yield Obstacle("ulimits", cause, "Raise it, or use --runtime docker.")
        if limits.seccomp is False and procfs.table("/proc/self/status").get("Seccomp") == "2":
            cause = "the harness itself runs under a system-call filter"
            yield Obstacle("seccomp", cause, "Run it outside that sandbox.")

    def prepare(self, filesystem: Filesystem) -> Filesystem:
        if not isinstance(filesystem, Packed):
            return filesystem
        tree = filesystem.unpack()
        if not (tree.root and tree.root.variable_scripts):
            return tree
        command, seconds = image_start.sourcing_command(tree.root), patience()
        return image_start.with_sourced(tree, self._output(tree, command, seconds, 1 << 30))

    def alterations(self, prepared: Filesystem) -> list[str]:
        root = prepared.root if isinstance(prepared, Tree) else None
        return image_start.alterations(root) if root else []

    def surroundings(self, prepared: Filesystem) -> str | None:
        if isinstance(prepared, Tree) and prepared.is_sealed and (host := this_host.state()):
            return f"{host} {self._binary} {prepared.label} {prepared.env} {prepared.links}"
        return None

    def submit(self, nodes: Sequence[Node], lifetime: float) -> AbstractContextManager[Job]:
        return run_as_containers(self, nodes, lifetime)

    @contextmanager
    def start(
        self,
        filesystem: Filesystem,
        limits: Limits,
        command: Sequence[str],
        lifetime: float,
        place: Place = ALONE,
    ) -> Iterator[Container]:
        assert isinstance(filesystem, Tree), "images are run by Docker"
        runc = [str(self._binary), *(["--systemd-cgroup"] if self._cgroups.systemd else [])]
        if not self._cgroups.controllers:
            runc.append("--rootless=true")  # which is how runc is told to do without a cgroup
        claim = owner.claim("runc", runc, lifetime)
        name, bundle = claim.name, removal.bundle_of(claim)
        ours, theirs = socket.socketpair()
        process = None
        try:
            layers = self._write_bundle(bundle, filesystem, limits, command, place)
            launcher = self._give_root(filesystem.root, bundle, place) if filesystem.root else []
            run = ["--log", str(bundle / _LOG), "run", "--bundle", str(bundle)]
            run += ["--pid-file", str(bundle / _PID), name]
            with removal.sign_of_life(claim) as lock:
                process = subprocess.Popen(
                    [*launcher, *removal.rooted(runc, claim), *run],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=theirs.fileno(),
                    pass_fds=[lock],
                    umask=0o022,  # for the folders that lead to a mount point
                    start_new_session=True,  # Ctrl-C is for the harness, which then cleans up
                )
            theirs.close()
            connection = _Connection(ours, process, bundle, command[0], layers, bool(launcher))
            yield connection
            connection.check_start()
        finally:
            theirs.close()
            ours.close()
            _end(process, claim, runc)

    def _write_bundle(
        self, bundle: Path, tree: Tree, limits: Limits, command: Sequence[str], place: Place
    ) -> list[Layer]:
        bundle.mkdir()
        name, mounts = bundle.name, place.mounts
        if tree.root:
            config, mounts = image_start.configuration(
                name, tree, limits, command, self._cgroups, place, bundle
            )
        else:
            write_skeleton(tree, bundle / "rootfs", {"/etc/hosts": oci.hosts_file(place)})
            if limits.tmp:
                tree = with_links_kept_below(tree, "/tmp", bundle / "links")
            config = oci.configuration(name, tree, limits, command, self._cgroups, place)
        if layers := layers_of(mounts):
            image_root.make_folders(layers, bundle)
            oci.add_layers(config, layers, bundle)
        if limits.gpus:
            oci.add_gpus(config, self._gpus.driver, limits.gpus)
        (bundle / "config.json").write_text(json.dumps(config))
        return layers

    def _give_root(self, root: Root, bundle: Path, place: Place) -> list[str]:
        switch = place.switch if self._rootless else None
        # From a user namespace of its own, in which to mount, a node could not join a stack's.
        if isinstance(switch, _Connection) and not switch.is_on_an_overlay:
            return self._roots.copy(root.folder, bundle)
        return self._roots.give(root.folder, bundle, switch.identity() if switch else "")

    def _output(self, tree: Tree, command: Sequence[str], seconds: float, memory: int) -> bytes:
        """Of a short program, as far as it gets in that time."""
        capped = {"memory", "pids"} <= self._cgroups.controllers
        limits = Limits(memory=memory, pids=64) if capped else Limits()
        output, give_up = b"", time.monotonic() + seconds
        with suppress(TimeoutError), self.start(tree, limits, command, seconds) as container:
            while len(output) < 1 << 22 and (left := give_up - time.monotonic()) > 0:
                if not (piece := container.receive(left)):
                    break
                output += piece
        return output

    def _trial_failure(self) -> str | None:
        """Only trying shows whether a sysctl, AppArmor or a filter forbids namespaces."""
        try:
            output = self._output(host_system(), ["echo", "ready"], _PATIENCE_SECONDS, 256 << 20)
        except HostError as error:
            return error.cause
        if b"ready" in output.splitlines():
            return None
        return one_line(output.decode(errors="replace")) or "it did not answer"


class _Connection(SocketConnection):
    def __init__(
        self,
        connection: socket.socket,
        runc: "subprocess.Popen[bytes]",
        bundle: Path,
        program: str,
        layers: Sequence[Layer],
        is_on_an_overlay: bool,
    ) -> None:
        super().__init__(connection)
        self.is_on_an_overlay = is_on_an_overlay
        self._runc = runc
        self._bundle = bundle
        self._program = program
        self._layers = layers

    def check_start(self) -> None:
        if reason := image_root.overlay_failure(self._bundle):
            cause = f"the image's root could not be mounted: {reason}"
            raise HostError(cause, "Check the room in the cache, then run again.")
        log = procfs.text(str(self._bundle / _LOG)) or ""
        if failure := re.search(r'msg="runc run failed: (.*)"', log):
            raise mount_failure(failure[1], self._layers) or start_failure(
                failure[1], self._program
            )

    def identity(self) -> str:
        """Its pid. runc keeps the namespaces from other processes until the program has started."""
        give_up = time.monotonic() + patience()
        while self._runc.poll() is None and time.monotonic() < give_up:
            pid = procfs.text(str(self._bundle / _PID))
            if pid and os.path.exists(f"/proc/{pid}/ns/net"):
                return pid
            time.sleep(0.005)
        self.check_start()
        raise HostError("a container ended or stalled before it had its network", "Run again.")


def _end(
    process: "subprocess.Popen[bytes] | None", claim: owner.ContainerNote, runc: list[str]
) -> None:
    """`runc run` removes a container that ends. One that sleeps in a full cgroup must be killed."""
    with suppress(subprocess.TimeoutExpired):
        if process and process.wait(0.5) >= 0:  # or runc was killed, and cleaned nothing up
            removal.forget(claim)
            return
    removal.remove_abandoned(claim, runc)
    if process:
        process.wait()


def _call(command: list[str]) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
