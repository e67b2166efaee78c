"""Solving and unpacking with py-rattler."""

import atexit
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from harness.conda import layout, machines, mirror
from harness.conda.lock import Lock, Package, Unsolvable
from harness.conda.rattler_process import RattlerError, RattlerProcess
from harness.core.errors import HarnessError, HostError, one_line
from harness.host import locks, paths
from harness.host.progress import Progress

CHANNEL = "conda-forge"
PROGRESS_SECONDS = 10.0
# The client's own time-out is for each attempt at each file.
_INDEX_SECONDS = 600

# Fixed, so that a solve does not depend on the host. glibc is the stack's own sysroot.
_VIRTUAL_PACKAGES = (
    ("__unix", "0", "0"),
    ("__linux", "4.18", "0"),
    ("__glibc", "2.34", "0"),
)
# The driver, for a stack that names cuda-version. Others would drift to CUDA builds if offered it.
_CUDA_DRIVER = ("__cuda", "13.0", "0")
_OF_THE_DISK = ("AuthenticationStorageError", "InstallerError", "IoError")
_OF_THE_INDEX = (
    *("AuthenticationStorageError", "GatewayError", "InvalidChannelError", "InvalidUrlError"),
)

# By the index's folder. One is kept running, since parsing the index is most of a solve.
_readers: dict[Path, RattlerProcess] = {}
_one_at_a_time = threading.Lock()


def solve(specs: Sequence[str], *, staying_near: Lock | None = None) -> Lock:
    near = staying_near.packages if staying_near else ()
    on_gpu = any(spec.startswith("cuda-version") for spec in specs)
    processor = ("__archspec", "1", machines.chosen().name)
    packages = _with_the_index(
        "solve",
        specs=list(specs),
        preferred={package.file: package.identity[0] for package in near},
        virtual=[*_VIRTUAL_PACKAGES, processor, *([_CUDA_DRIVER] if on_gpu else [])],
    )
    return Lock(tuple(Package(CHANNEL, **fields) for fields in packages))


def releases(package: str) -> list[str]:
    """Oldest first. Empty if there is no such package."""
    return list(_with_the_index("releases", package=package))


def install(
    archives: Mapping[Package, Path], folder: Path, final_prefix: str, progress: Progress
) -> None:
    """An archive is opened only if its package is not unpacked yet. Raises OSError.

    rattler checks neither a local archive's hash nor the files that it unpacked earlier, so the
    caller does.
    """

    def report() -> None:
        progress(f"  installed {len(list(folder.glob('conda-meta/*.json')))} of {len(archives)}")

    packages = [
        {**asdict(package), "identity": package.identity, "archive": str(archive)}
        for package, archive in archives.items()
    ]
    try:
        with closing(RattlerProcess()) as process:
            process.ask(
                "install",
                PROGRESS_SECONDS,
                report,
                packages=packages,
                folder=str(folder),
                final_prefix=final_prefix,
                cache_folder=str(layout.packages_folder()),
                subdir=machines.of_lock(Lock(tuple(archives))).subdir,
            )
    except RattlerError as error:
        if error.kind in _OF_THE_DISK:
            raise OSError(_root_cause(error)) from None
        raise _explained(error) from None


def _with_the_index(work: str, **arguments: object) -> Any:
    def give_up() -> NoReturn:
        raise _unreadable(f"no answer in {_INDEX_SECONDS} s")

    locks.share_until_exit(layout.lock_on(layout.index_folder()))
    folder, subdir = _index_folder(), machines.chosen().subdir
    arguments.update(address=mirror.address(CHANNEL), folder=str(folder), subdir=subdir)
    try:
        with _one_at_a_time:
            return _reader_of(folder).ask(work, _INDEX_SECONDS, give_up, **arguments)
    except RattlerError as error:
        raise _explained(error) from None


def _reader_of(folder: Path) -> RattlerProcess:
    if not (folder in _readers and _readers[folder].is_running):
        _close_readers()
        _readers[folder] = RattlerProcess()
    return _readers[folder]


@atexit.register
def _close_readers() -> None:
    while _readers:
        _readers.popitem()[1].close()


def _explained(error: RattlerError) -> HarnessError:
    if error.kind in ("SolverError", "InvalidMatchSpecError"):
        way_out = f"Choose versions that {CHANNEL} has built for one another."
        return Unsolvable(one_line(mirror.without_addresses(error)), way_out)
    if error.kind in _OF_THE_INDEX:
        return _unreadable(_root_cause(error))
    if error.kind == "NoClient":
        way_out = "Check that SSL_CERT_FILE, or else the system, has certificates to trust."
        return HostError("rattler cannot set up its HTTP client", way_out)
    way_out = "Check the free memory, and that `pip install py-rattler` finds it installed."
    return HostError(f"py-rattler failed: {_root_cause(error)}", way_out)


def _unreadable(cause: str) -> HostError:
    place = mirror.name_of(mirror.address(CHANNEL))
    return HostError(f"the index of {CHANNEL} at {place} cannot be read: {cause}", mirror.WAY_OUT)


def _root_cause(error: BaseException) -> str:
    """rattler writes a chain of causes, of which only the last says what is wrong."""
    return one_line(mirror.without_addresses(error).rpartition("Caused by:")[2])


def _index_folder() -> Path:
    """rattler writes the address beside the index, and a CI job may hand its cache to others."""
    return _private_folder() if mirror.has_login(mirror.address(CHANNEL)) else layout.index_folder()


@cache
def _private_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="ddp-harness-index-"))
    atexit.register(paths.remove_tree, folder)
    return folder
