"""rattler's folder of unpacked packages. The caller holds the build lock."""

import json
import os
from pathlib import Path

from harness.conda import layout
from harness.conda.lock import Package
from harness.host import disk, paths

_LISTING = "info/paths.json"


def is_whole(package: Package) -> bool:
    """A prefix's files are hard links to these, so what damaged it has damaged them too."""
    folder = layout.packages_folder() / package.stem
    try:
        listed = json.loads((folder / _LISTING).read_bytes())["paths"]
        return (
            _stamp(folder).read_bytes().endswith(bytes.fromhex(package.sha256))
            and all(json.loads(path.read_bytes()) for path in _needed_by_rattler(folder, package))
            and all(_matches(f"{folder}/{entry['_path']}", entry) for entry in listed)
        )
    except (OSError, ValueError, KeyError, TypeError):
        return False


def discard(package: Package) -> None:
    folder = layout.packages_folder() / package.stem
    disk.remove(package.stem, folder, _stamp(folder))


def trim(package: Package, unwanted: str) -> None:
    """Takes a folder out of the package, and out of its listing so that it is still whole."""
    folder = layout.packages_folder() / package.stem
    if (folder / unwanted).exists():
        listing = json.loads((folder / _LISTING).read_bytes())
        inside = f"{unwanted}/"
        listing["paths"] = [one for one in listing["paths"] if not one["_path"].startswith(inside)]
        paths.write_atomically(folder / _LISTING, json.dumps(listing))
        paths.remove_tree(folder / unwanted)


def unused() -> list[Path]:
    """The packages that no prefix has, with rattler's stamps on them."""
    used = {path.stem for prefix in layout.prefixes() for path in prefix.glob("conda-meta/*.json")}
    found = layout.packages_folder().glob("[!.]*-*-*")
    return [path for path in found if path.name.removesuffix(".lock") not in used]


def half_unpacked() -> list[Path]:
    return [path for path in layout.packages_folder().glob(".*-*-*") if path.is_dir()]


def _stamp(folder: Path) -> Path:
    """Where rattler notes the hash of the archive that it unpacked."""
    return folder.with_name(f"{folder.name}.lock")


def _needed_by_rattler(folder: Path, package: Package) -> list[Path]:
    return [folder / "info/index.json", *([folder / "info/link.json"] if package.noarch else [])]


def _matches(path: str, entry: dict[str, object]) -> bool:
    size = os.lstat(path).st_size
    return entry["path_type"] != "hardlink" or entry.get("size_in_bytes", size) == size
