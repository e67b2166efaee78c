"""Compiles a stack's Python files once, since the containers cannot write any bytecode."""

import os
from contextlib import suppress
from pathlib import Path

from harness.tether import tethered


def compile_bytecode(prefix: Path, *, borrowing_from: Path) -> None:
    """Only an optimisation, and impossible on a host that cannot run Linux programs."""
    libraries = [path for path in prefix.glob("lib/python3.*") if not path.is_symlink()]
    for library in libraries:
        _borrow(library, borrowing_from / library.relative_to(prefix))
    command = [str(prefix / "bin/python3"), "-Im", "compileall", "-qq", "-j0", "-x", "/tests?/"]
    with tethered([*command, *libraries], env={"PATH": os.defpath}) as compiler:
        compiler.wait()


def _borrow(library: Path, other: Path) -> None:
    """Compiling torch is most of a build, and a variant mostly has the very files of its base."""
    for compiled in other.rglob("__pycache__/*.pyc"):
        relative = compiled.relative_to(other)
        source = relative.parent.with_name(f"{relative.name.partition('.')[0]}.py")
        with suppress(OSError):
            # Both are hard links to the download cache, if they are from one package.
            if (library / source).samefile(other / source):
                (library / relative).parent.mkdir(exist_ok=True)
                (library / relative).unlink(missing_ok=True)
                (library / relative).hardlink_to(compiled)
