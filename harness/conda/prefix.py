"""Installs a lock into the cache once, safely when interrupted or asked for twice at once."""

import os
from collections.abc import Callable
from pathlib import Path

from harness.conda import eviction, layout, machines, manifest, relocation, unpacked
from harness.conda.lock import Lock
from harness.core.errors import HostError
from harness.host import disk, locks, paths
from harness.host.progress import Progress

# In the C library's package: 427 MB that nothing reads.
_LOCALES = "usr/lib64/locale"


def prefix_of(lock: Lock) -> Path:
    return layout.prefixes_folder() / lock.digest[:16]


def take_if_whole(lock: Lock) -> bool:
    """From here until this process exits, the prefix is not evicted."""
    prefix = prefix_of(lock)
    locks.share_until_exit(layout.lock_on(prefix))
    disk.note_use(prefix)
    return manifest.damage(prefix) is None


def ensure_installed(
    lock: Lock,
    name: str,
    progress: Progress,
    *,
    used_at: str | None = None,
    finish: Callable[[Path], None] = lambda _: None,
    source: Path | None = None,
) -> Path:
    """Returns the path by which its programs are run, wherever the cache has been moved to.

    `used_at` is its path in a container. Without one it is for this host.
    `source` is a folder to take the packages from, in place of the mirror.
    """
    limit = eviction.limit()
    prefix = prefix_of(lock)
    with disk.writing_to_cache(name):
        address = Path(used_at) if used_at else relocation.address_of(prefix)

        def in_place() -> bool:
            return bool(used_at) or relocation.written_for(prefix) == str(address)

        if take_if_whole(lock) and in_place():
            return address
        waiting = f"waiting for another process's build, before {name}"
        with locks.locked(layout.build_lock(), lambda: progress(waiting)):
            if (damage := manifest.damage(prefix)) is None and not in_place():
                damage = relocation.relocate(prefix, address)
            if damage is None:
                return address
            if prefix.exists():
                progress(f"building {name} again, since it is damaged: {damage}")
            else:
                progress(f"building {name} (once)")
            eviction.remove_half_built()
            # A name of its own, since a killed build's installer may write on for a moment.
            partial = prefix.with_suffix(f".{os.urandom(4).hex()}.partial")
            try:
                _install(lock, partial, str(address), progress, source)
                if not used_at:
                    relocation.note(partial, address)
                finish(partial)
                manifest.seal(partial)
                _move(partial, prefix)
            except OSError:
                paths.remove_tree(layout.archives_folder())  # leave room on a full disk
                raise
            finally:
                paths.remove_tree(partial)
            eviction.trim(limit, progress)
    return address


def keep(prefix: Path, name: str) -> None:
    """It was built ahead, so the network may be gone by the time that it is needed."""
    with disk.writing_to_cache(name):
        paths.write_atomically(layout.pin_of(prefix), name)


def kept() -> list[str]:
    pins = filter(Path.exists, map(layout.pin_of, layout.prefixes()))
    return sorted(pin.read_text(errors="replace") for pin in pins)


def _install(
    lock: Lock, folder: Path, final_prefix: str, progress: Progress, source: Path | None
) -> None:
    try:
        from harness.conda.channel import install
        from harness.conda.download import download
    except ImportError:
        way_out = "Run `pip install py-rattler requests`."
        raise HostError("py-rattler or requests is not installed", way_out) from None
    archives = layout.archives_folder()
    lacking = [package for package in lock.packages if not unpacked.is_whole(package)]
    download(lacking, archives, progress, source)
    for package in lacking:
        unpacked.discard(package)
    progress(f"  installing {len(lock.packages)} package(s)")
    folder.mkdir(parents=True)
    files = {package: archives / package.path for package in lock.packages}
    install(files, folder, final_prefix, progress)
    paths.remove_tree(archives)
    locales = f"{machines.of_lock(lock).sysroot}/{_LOCALES}"
    paths.remove_tree(folder / locales)
    for package in lock.packages:
        unpacked.trim(package, locales)


def _move(new: Path, old: Path) -> None:
    """A damaged prefix is mended file by file, since another invocation may be running on it."""
    if _is_folder(new) and _is_folder(old):
        # What vouches for the other files goes after them.
        for name in sorted(os.listdir(new), key=(manifest.NAME, relocation.NOTE).__contains__):
            _move(new / name, old / name)
        return
    if _is_folder(new) or _is_folder(old):
        disk.remove(old.name, old)
    new.replace(old)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
