"""The Engine API runtime. Only the user's mounts need the engine to be on this host."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any

from docker.errors import APIError

from harness.core.errors import HostError, Unsupported, one_line
from harness.core.limits import CPU_PERIOD_MICROSECONDS, Limits
from harness.core.spec import Confinement
from harness.host.progress import Progress
from harness.inside import layout
from harness.inside.kernel import OOM_EXEMPT
from harness.runtimes import cdi, owner, this_host
from harness.runtimes.containers import ALONE, Container, Place, run_as_containers
from harness.runtimes.docker import mounts, podman, removal
from harness.runtimes.docker.attachment import Attachment
from harness.runtimes.docker.client import Client
from harness.runtimes.docker.engine import engine_errors
from harness.runtimes.docker.images import ensure_imported
from harness.runtimes.filesystem import Filesystem, Image, Packed, Tree
from harness.runtimes.layers import Layer, layers_of, mount_failure, read_only_folders
from harness.runtimes.obstacles import (
    TOOLKIT_WAY_OUT,
    cgroup_obstacles,
    start_failure,
    too_few_gpus,
)
from harness.runtimes.protocol import (
    SCRATCH_OPTIONS,
    Capacity,
    Job,
    Node,
    Obstacle,
    Runtime,
    patience,
)
from harness.runtimes.runc.oci import READ_ONLY_PATHS, masked_paths
from harness.runtimes.seccomp import syscall_filter

_INFO_FLAGS = {"memory": "MemoryLimit", "pids": "PidsLimit", "cpu": "CpuCfsQuota"}
_EMPTY = Tree(label="empty", folders={}, links={}, env={})
# The engine's words, and its NVIDIA hook's. Any other failure may be the empty image's doing.
_NO_GPU = re.compile(
    r"(could not select device driver|no known GPU vendor|unresolvable CDI devices"
    r"|nvidia-container-cli: (device|initialization) error).*"
)


class Docker(Runtime):
    name = "docker"
    confinement: Confinement = "harness"
    # The engine can hand no namespace over, so the container joins the switch's processes.
    switch_namespace = "/proc/1/ns/net"

    def __init__(self, client: Client, progress: Progress) -> None:
        self._client = client
        self._progress = progress
        with engine_errors("describing itself"):
            self._info = client.info()
        self._cgroup_version = int(str(self._info.get("CgroupVersion") or 1).lstrip("v"))
        self._cpus = int(self._info["NCPU"])
        self.capacity = Capacity(
            int(self._info["MemTotal"]), self._cpus, cgroup_version=self._cgroup_version
        )
        self._rootless = "name=rootless" in (self._info.get("SecurityOptions") or ())
        self._podman = podman.is_podman(self._info)
        if self._podman:
            podman.check_reachable(client)
        self._cdi_gpus = cdi_gpus(self._info)
        self._gpu_refusals: dict[int, str | None] = {}
        self._imported: dict[Image, Tree] = {}

    def close(self) -> None:
        self._client.close()

    def describe(self) -> str:
        kind = "Podman" if self._podman else "engine"
        return f"{kind} {self._info['ServerVersion']}, cgroup v{self._cgroup_version}"

    def describe_gpus(self) -> str:
        if self._cdi_gpus:
            return f"{len(self._cdi_gpus)}, through CDI"
        return "through the NVIDIA Container Toolkit"

    def obstacles(self, limits: Limits) -> list[Obstacle]:
        return self._gpu_obstacles(limits.gpus or 0) + cgroup_obstacles(
            limits,
            version=self._cgroup_version,
            controllers=[name for name, flag in _INFO_FLAGS.items() if self._info.get(flag)],
            swap_accounting=bool(self._info.get("SwapLimit")),
            kernel=self._info["KernelVersion"],
            privileged=not self._rootless,
            way_out="Use an engine that runs as root, or delegate that controller to this one.",
        )

    def _gpu_obstacles(self, wanted: int) -> list[Obstacle]:
        if self._cdi_gpus or not wanted:
            return too_few_gpus(wanted, len(self._cdi_gpus))
        if self._podman:
            return [podman.NO_GPUS]
        if wanted not in self._gpu_refusals:
            self._gpu_refusals[wanted] = self._gpu_refusal(wanted)
        if refusal := self._gpu_refusals[wanted]:
            cause = f"the engine refuses {wanted} GPU(s) ({refusal})"
            return [Obstacle("gpus", cause, TOOLKIT_WAY_OUT)]
        return []

    def _gpu_refusal(self, wanted: int) -> str | None:
        """Only a start shows it. An empty image gets that far, and spares building the target."""
        try:
            empty = Image(ensure_imported(self._client, _EMPTY, lambda _: None))
            with self.start(empty, Limits(gpus=wanted), ["nothing"], lifetime=60):
                return None
        except HostError as error:
            found = _NO_GPU.search(error.cause)
            return found[0] if found else None

    def prepare(self, filesystem: Filesystem) -> Filesystem:
        assert not isinstance(filesystem, Packed), "such a target does not list this runtime"
        if isinstance(filesystem, Image):
            return filesystem
        image = Image(ensure_imported(self._client, filesystem, self._progress))
        self._imported[image] = filesystem
        return image

    def surroundings(self, prepared: Filesystem) -> str | None:
        """Only for an engine on this kernel. Its socket is made anew when it is configured anew."""
        started = self._client.socket_time()
        is_here = started and self._info["KernelVersion"] == os.uname().release
        host = this_host.state() if is_here else None
        engine = [self._info.get(name) for name in ("ID", "ServerVersion", "SecurityOptions")]
        return host and f"{host} {started} {engine} {prepared}"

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
        if isinstance(filesystem, Image) and filesystem in self._imported:
            # If another cache imported it, that one may have evicted it since.
            filesystem = self.prepare(self._imported[filesystem])
        assert isinstance(filesystem, Image), "it has been through prepare()"
        layers = layers_of(place.mounts)
        config = self._config(limits, command, place)
        with ExitStack() as stack:
            if layers:
                root = stack.enter_context(self._holder(layers, filesystem, lifetime))
                self._add_layers(config["HostConfig"], layers, root)
            name = stack.enter_context(self._created(config, filesystem, lifetime, layers))
            # Podman sets the container up at this point, and Docker only at the start.
            with engine_errors("attaching to a container"), _start_errors(command[0], layers):
                attachment = stack.enter_context(closing(Attachment(self._client, name, lifetime)))
            with engine_errors("starting a container"), _start_errors(command[0], layers):
                self._client.start(name)
            attachment.begin()
            yield attachment

    @contextmanager
    def _created(
        self,
        config: Mapping[str, Any],
        image: Image,
        lifetime: float,
        layers: Sequence[Layer] = (),
        kind: str = "docker",
    ) -> Iterator[str]:
        """The name of a container that is removed on leaving the block, with its volumes."""
        address = {"settings": self._client.settings}
        claim = owner.claim(kind, {**address, "creating": image.id}, lifetime)
        config = {**config, "Image": image.id, "Labels": removal.labels(claim, lifetime)}
        answered = False

        def remove() -> None:
            # A creation that got no answer may yet end in a container, which the reaper awaits.
            if removal.remove(self._client, claim.name) or answered:
                claim.release()

        try:
            with engine_errors("creating a container"):
                try:
                    reply = self._client.create_container_from_config(config, claim.name)
                except APIError as error:
                    answered = True
                    if refusal := mount_failure(str(error.explanation), layers):
                        raise refusal from None
                    raise
                answered = True
            claim.note(address)
            self._check_warnings(reply.get("Warnings") or ())
            yield claim.name
        except BaseException:
            with suppress(HostError):  # which would hide the first error, or swallow a Ctrl-C
                remove()
            raise
        remove()

    @contextmanager
    def _holder(self, layers: Sequence[Layer], image: Image, lifetime: float) -> Iterator[str]:
        """The folder, on the engine's host, for what a container writes to these."""
        mounts.check_possible(layers, local=self._client.is_local, podman=self._podman)
        if not mounts.need_a_holder(layers):
            yield ""
            return
        with self._created(mounts.HOLDER, image, lifetime + patience(), kind=owner.HOLDER) as name:
            yield mounts.fill_holder(self._client, name, layers)

    def _add_layers(self, host_config: dict[str, Any], layers: Sequence[Layer], root: str) -> None:
        host_config["Mounts"] = [
            mounts.entry(layer, root, rootless=self._rootless, podman=self._podman)
            for layer in layers
        ]
        host_config["ReadonlyPaths"] = [*READ_ONLY_PATHS, *read_only_folders(layers)]
        for layer in layers:  # as under runc, it covers a tmpfs
            host_config["Tmpfs"].pop(layer.mount.target, None)

    def _check_warnings(self, warnings: Sequence[str]) -> None:
        # An engine drops a limit that its kernel lacks, and only warns.
        if dropped := [warning for warning in warnings if "discarded" in warning.lower()]:
            cause = f"the engine dropped a limit: {one_line(dropped[0])}"
            raise Unsupported(cause, "Run `ddp-harness doctor` to see what it can impose.")

    def _config(self, limits: Limits, command: Sequence[str], place: Place) -> dict[str, Any]:
        return {
            # The image's own ENTRYPOINT may print, ignore its arguments or start a job of its own.
            "Entrypoint": list(command[:1]),
            "Cmd": list(command[1:]),
            "Hostname": "" if place.plugs else place.hostname,
            "User": "{}:{}".format(*limits.user) if limits.user else "",
            # CUDA images ask for every GPU, and get them where NVIDIA's runtime is the default.
            "Env": [] if limits.gpus and not self._cdi_gpus else ["NVIDIA_VISIBLE_DEVICES=void"],
            "AttachStdin": True,
            "OpenStdin": True,
            "StdinOnce": True,
            "Healthcheck": {"Test": ["NONE"]},
            "HostConfig": self._host_config(limits, place),
        }

    def _host_config(self, limits: Limits, place: Place) -> dict[str, Any]:
        tmpfs = {layout.ROOT: ",".join(SCRATCH_OPTIONS)}
        if limits.read_only and self._podman:
            tmpfs.update(podman.READ_ONLY_FOLDERS)
        if limits.tmp:
            programs = "noexec" if limits.tmp_noexec else "exec"
            tmpfs["/tmp"] = f"{programs},mode=1777,size={limits.tmp}"
        on_v2 = self._cgroup_version == 2
        killer_off = {"OomScoreAdj": OOM_EXEMPT} if on_v2 else {"OomKillDisable": True}
        config = {
            "AutoRemove": True,
            "Init": False,
            "LogConfig": {"Type": "none"},
            **_network_config(place),
            "IpcMode": "private",
            "CgroupnsMode": "private" if on_v2 else None,
            "GroupAdd": list(map(str, limits.groups)) if limits.groups else None,
            "CapDrop": ["ALL"],
            "CapAdd": limits.capabilities,
            "SecurityOpt": self._security_options(limits),
            "MaskedPaths": masked_paths(limits, self._cpus),  # an old engine masks less
            "Tmpfs": tmpfs,
            "ShmSize": limits.shm,
            "Memory": limits.memory,
            "MemorySwap": limits.memory_and_swap if self._info.get("SwapLimit") else None,
            **(killer_off if limits.oom_killer is False else {}),
            "PidsLimit": limits.pids,
            "CpuQuota": limits.cpu_quota,
            "CpuPeriod": CPU_PERIOD_MICROSECONDS if limits.cpus else None,
            "Ulimits": [
                {"Name": name, "Soft": soft, "Hard": hard}
                for name, (soft, hard) in (limits.ulimits or {}).items()
            ],
            "ReadonlyRootfs": limits.read_only,
            "DeviceRequests": [self._gpu_request(limits.gpus)] if limits.gpus else None,
        }
        return {key: value for key, value in config.items() if value is not None}

    def _security_options(self, limits: Limits) -> list[str]:
        profile = json.dumps(syscall_filter(limits))
        if limits.seccomp is False:
            profile = "unconfined"
        elif self._podman:
            profile = podman.filter_file(profile)
        options = ["no-new-privileges", f"seccomp={profile}"]
        if self._podman:  # which ignores MaskedPaths
            options.append(f"mask={':'.join(masked_paths(limits, self._cpus))}")
        return options

    def _gpu_request(self, count: int) -> dict[str, Any]:
        if self._cdi_gpus:
            return {"Driver": "cdi", "DeviceIDs": self._cdi_gpus[:count]}
        # "compute" brings libcuda and "utility" NVML, whatever the image asks for. NCCL needs both.
        return {"Driver": "nvidia", "Count": count, "Capabilities": [["gpu", "compute", "utility"]]}


def _network_config(place: Place) -> dict[str, Any]:
    """The engine's own networks are not used: each is a bridge and firewall rules on its host."""
    if place.switch and place.plugs:
        joined = {"NetworkMode": place.plugs, "PidMode": place.switch}
        return {mode: f"container:{other.identity()}" for mode, other in joined.items()}
    return {
        "NetworkMode": "none",
        "ExtraHosts": [f"{name}:{address}" for name, address in place.hosts.items()],
        "Sysctls": place.sysctls,
    }


@contextmanager
def _start_errors(program: str, layers: Sequence[Layer]) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        message = str(error.explanation)
        raise mount_failure(message, layers) or start_failure(message, program) from None


def cdi_gpus(info: Mapping[str, Any]) -> list[str]:
    """Each whole GPU once: an engine lists it by UUID too, beside "all" and any MIG slices."""
    names = (device.get("ID", "") for device in info.get("DiscoveredDevices") or ())
    matches = (re.fullmatch(rf"{re.escape(cdi.KIND)}=(\d+)", name) for name in names)
    return [match[0] for match in sorted(filter(None, matches), key=lambda match: int(match[1]))]
