"""Where the harness keeps things on the host."""

import os
import shutil
import stat
import time
from pathlib import Path

PACKAGE = Path(__file__).parent
RECORDS_FOLDER = ".ddp-harness"


def cache() -> Path:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return (Path(home) if os.path.isabs(home) else Path.home() / ".cache") / "ddp-harness"


def bundled(name: str) -> Path:
    """`scenarios` or `containers`: inside the package in a wheel, and beside it in a checkout."""
    in_wheel = PACKAGE / "bundled" / name
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / name


def new_invocation_folder(working_folder: Path) -> Path:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    return working_folder / RECORDS_FOLDER / name


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_tree(path: Path) -> None:
    """Removes folders too from which a container took away their owner's permissions."""
    for parent, folders, _ in os.walk(path):
        for name in folders:
            folder = Path(parent, name)
            if not folder.is_symlink() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)
