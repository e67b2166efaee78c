"""This host's NVIDIA GPUs, and what a runc container needs in order to compute on them."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.core.errors import Unsupported
from harness.inside import procfs
from harness.runtimes import cdi
from harness.runtimes.obstacles import too_few_gpus
from harness.runtimes.protocol import Obstacle

ROOT = Path("/")
# In the container. The target's own library folders are read-only.
LIBRARY_FOLDER = "/run/nvidia/lib"

_GPU_NODE = re.compile(r"/dev/nvidia(\d+)")
_NEEDED_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm")
_OPTIONAL_NODES = ("/dev/nvidia-uvm-tools",)
_VERSION = r"\d+\.\d+(?:\.\d+)?"
# Besides those that the linker knows of. The first is where managed Kubernetes mounts the driver.
_USUAL_FOLDERS = (
    "usr/local/nvidia/lib64",
    "usr/lib64",
    "usr/lib/*-linux-gnu",
    "usr/lib/*-linux-gnu/nvidia/current",
)
_ELF_64 = b"\x7fELF\x02"


@dataclass(frozen=True)
class Gpu:
    node: str
    model: str = "an NVIDIA GPU"
    uuid: str = ""


@dataclass(frozen=True, kw_only=True)
class Driver:
    version: str
    # The CDI specification that it was read from, if any.
    specification: Path | None
    # Those that this user may use, in the order in which they are handed out.
    gpus: Sequence[Gpu]
    # The host's path for each device node's path in a container.
    nodes: Mapping[str, Path]
    # The host's file for each name by which a library is loaded.
    libraries: Mapping[str, Path]

    def nodes_for(self, count: int) -> dict[str, Path]:
        wanted = [*_NEEDED_NODES, *_OPTIONAL_NODES, *(gpu.node for gpu in self.gpus[:count])]
        return {path: self.nodes[path] for path in wanted if path in self.nodes}

    def describe(self) -> str:
        models = ", ".join(dict.fromkeys(gpu.model for gpu in self.gpus))
        source = f", through CDI ({self.specification.name})" if self.specification else ""
        return f"{len(self.gpus)} ({models}), driver {self.version}{source}"


class HostGpus:
    """The driver is looked for only once a run asks for a GPU."""

    @cached_property
    def driver(self) -> Driver:
        return find_driver()

    def obstacles(self, wanted: int | None) -> list[Obstacle]:
        try:
            return too_few_gpus(wanted, len(self.driver.gpus)) if wanted else []
        except Unsupported as error:
            return [Obstacle("gpus", error.cause, error.way_out)]


def find_driver() -> Driver:
    """Raises Unsupported, with the way out, unless there is a GPU that CUDA can use."""
    for specification in cdi.specifications(ROOT):
        try:
            return _driver(specification.nodes, specification.mounted, specification.file)
        except Unsupported:
            continue  # a specification outlives an upgrade of the driver that it describes
    nodes = {f"/dev/{node.name}": node for node in (ROOT / "dev").glob("nvidia*")}
    return _driver(nodes, None, None)


def _driver(nodes: Mapping[str, Path], files: Sequence[Path] | None, source: Path | None) -> Driver:
    present = {path: node for path, node in nodes.items() if node.is_char_device()}
    if not any(map(_GPU_NODE.fullmatch, present)):
        raise Unsupported(
            "this host has no NVIDIA GPU", "Run it on one that has: docs/how-to/gpus.md."
        )
    if missing := [path for path in _NEEDED_NODES if path not in present]:
        way_out = "Run `nvidia-modprobe -u -c 0`, which loads the driver and makes its nodes."
        raise Unsupported(f"this host has no {' or '.join(missing)}", way_out)
    # access(2) consults the device cgroup too, which is how Slurm hands out GPUs.
    usable = {path: node for path, node in present.items() if os.access(node, os.R_OK | os.W_OK)}
    gpus = _in_bus_order(usable)
    if not gpus or not usable.keys() >= set(_NEEDED_NODES):
        way_out = "Join the group that owns them, or ask the scheduler for a GPU."
        raise Unsupported("this user may not open the /dev/nvidia* devices", way_out)
    version, libraries = _libraries(_installed_libraries() if files is None else files)
    return Driver(
        version=version,
        specification=source,
        gpus=_visible(gpus),
        nodes=usable,
        libraries=libraries,
    )


def _in_bus_order(nodes: Iterable[str]) -> list[Gpu]:
    """As nvidia-smi numbers them, which need not be as /dev does."""
    known = {}
    for file in sorted(ROOT.glob("proc/driver/nvidia/gpus/*/information")):
        fields = dict(re.findall(r"^([^:\n]+):[ \t]*(.*)", procfs.text(str(file)) or "", re.M))
        node = f"/dev/nvidia{fields.get('Device Minor')}"
        known[node] = Gpu(node, fields.get("Model", Gpu.model), fields.get("GPU UUID", ""))
    minors = sorted(int(match[1]) for match in map(_GPU_NODE.fullmatch, nodes) if match)
    numbered = [f"/dev/nvidia{minor}" for minor in minors]
    # An image or a sandbox may have nodes with no GPU behind them, or no /proc/driver at all.
    return [known[node] for node in known if node in numbered] if known else [*map(Gpu, numbered)]


def _visible(gpus: Sequence[Gpu]) -> list[Gpu]:
    """On a shared host CUDA_VISIBLE_DEVICES says which are ours. CUDA stops at a bad entry."""
    if (setting := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return list(gpus)
    chosen: list[Gpu] = []
    for word in map(str.strip, setting.split(",")):
        named = [
            gpu
            for index, gpu in enumerate(gpus)
            if word == str(index) or (word.startswith("GPU-") and gpu.uuid.startswith(word))
        ]
        if len(named) != 1 or named[0] in chosen:
            break
        chosen += named
    if not chosen:
        cause = f"CUDA_VISIBLE_DEVICES={setting} names none of this host's {len(gpus)} GPU(s)"
        raise Unsupported(cause, "Correct it, or unset it.")
    numbered = any(word.strip().isdigit() for word in setting.split(",")[: len(chosen)])
    if numbered and len(chosen) < len(gpus) and not _numbered_by_bus(gpus):
        cause = f"CUDA_VISIBLE_DEVICES={setting} may mean another's GPU, as this host's are unlike"
        way_out = "Give UUIDs, from `nvidia-smi -L`, or set CUDA_DEVICE_ORDER=PCI_BUS_ID."
        raise Unsupported(cause, way_out)
    return chosen


def _numbered_by_bus(gpus: Sequence[Gpu]) -> bool:
    """Otherwise CUDA puts first the one that it guesses to be fastest, by a rule of its own."""
    alike = len({gpu.model for gpu in gpus}) == 1
    return alike or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"


def _libraries(files: Sequence[Path]) -> tuple[str, dict[str, Path]]:
    """The driver's own files end in its version, which tells them from stubs and leftovers."""
    loaded = procfs.text(str(ROOT / "proc/driver/nvidia/version")) or ""
    running = re.search(rf"^NVRM version:.*?\s({_VERSION})\s", loaded + "\n")
    pattern = re.escape(running[1]) if running else _VERSION
    native = [file.resolve() for file in files if _is_64_bit_library(file)]
    cudas = (re.fullmatch(rf"libcuda\.so\.({pattern})", file.name) for file in native)
    if not (cuda := next(filter(None, cudas), None)):
        name = f"libcuda.so.{running[1] if running else 'VERSION'}"
        way_out = "Install the driver's libraries, or put their folder on LD_LIBRARY_PATH."
        raise Unsupported(f"the driver's {name} was not found", way_out)
    libraries: dict[str, Path] = {}
    for file in native:
        if file.name.endswith(f".so.{cuda[1]}") or file.name.startswith("libnvidia-nvvm70.so."):
            for name in _names_of(file):
                libraries.setdefault(name, file)
    return cuda[1], libraries


def _names_of(file: Path) -> list[str]:
    """Its own and those of the links beside it. The two that programs ask for are always there."""
    stem = file.name.partition(".so.")[0]
    names = [link.name for link in file.parent.glob(f"{stem}.so*") if link.resolve() == file]
    return [*names, f"{stem}.so.1"] if stem in ("libcuda", "libnvidia-ml") else names


def _is_64_bit_library(file: Path) -> bool:
    if ".so" not in file.name or not os.path.isfile(file) or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as content:
        return content.read(len(_ELF_64)) == _ELF_64


def _installed_libraries() -> list[Path]:
    named = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *_cached_folders()]
    folders = [
        *(ROOT / folder.lstrip("/") for folder in named if os.path.isabs(folder)),
        *(folder for pattern in _USUAL_FOLDERS for folder in sorted(ROOT.glob(pattern))),
    ]
    patterns = ("libcuda*.so*", "libnv*.so*")
    found = (folder.glob(pattern) for folder in dict.fromkeys(folders) for pattern in patterns)
    return [file for files in found for file in sorted(files)]


def _cached_folders() -> list[str]:
    if not (ldconfig := shutil.which("ldconfig", path=f"/sbin:/usr/sbin:{os.defpath}")):
        return []
    listing = subprocess.run([ldconfig, "-p"], capture_output=True, text=True, errors="replace")
    return re.findall(r"^\s*lib(?:cuda|nvidia-ml)\.so.* => (.*)/", listing.stdout, re.M)
