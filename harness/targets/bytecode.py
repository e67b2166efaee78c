"""Compiles a stack's Python files once, since the containers cannot write any bytecode."""

import os
import re
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen

from harness.host.child_process import tethered

_SCRIPT = Path(__file__).with_name("precompile.py")
_MOST_PROCESSES = 8
# Training imports none of these. If something does, it works, only more slowly.
_NEVER_IMPORTED = re.compile(
    r"/(tests?|benchmarks|idlelib|lib2to3|turtledemo)/"
    r"|/sympy/(categories|codegen|combinatorics|crypto|diffgeom|holonomic|liealgebras|physics"
    r"|parsing/(autolev|latex)|stats|vector)/"
)


def compile_bytecode(prefix: Path, *, borrowing_from: Path | None) -> None:
    """Only an optimisation, and impossible on a host that cannot run Linux programs."""
    libraries = [path for path in prefix.glob("lib/python3.*") if not path.is_symlink()]
    if borrowing_from:
        for library in libraries:
            _borrow(library, borrowing_from / library.relative_to(prefix))
    sources = [
        path
        for library in libraries
        for path in library.rglob("*.py")
        if not _NEVER_IMPORTED.search(str(path).removeprefix(str(prefix))) and path.is_file()
    ]
    count = min(os.cpu_count() or 1, _MOST_PROCESSES, len(sources))
    with ExitStack() as running:
        compilers = [
            running.enter_context(_compiler(prefix, sources[n::count])) for n in range(count)
        ]
        for compiler in compilers:
            complaint, _ = compiler.communicate()
            # It may have stopped in mid-file. Other failures are of a Python that cannot start.
            if complaint or compiler.returncode in (-signal.SIGKILL, -signal.SIGTERM):
                raise OSError(complaint.decode() or "the compiler was killed")


@contextmanager
def _compiler(prefix: Path, sources: Sequence[Path]) -> Iterator["Popen[bytes]"]:
    command = [str(prefix / "bin/python3"), "-BIS", "-Wignore", str(_SCRIPT)]
    with tempfile.TemporaryFile(dir=prefix) as names:
        names.write(b"\0".join(map(os.fsencode, sources)))
        names.seek(0)
        with tethered(command, stdin=names.fileno(), stdout=PIPE, env={"PATH": os.defpath}) as one:
            yield one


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
