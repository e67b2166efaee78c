"""Helper programs that cannot outlive the harness, however it dies."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

# The program replaces the shell. A subshell waits for the end of a pipe that only the harness
# holds, and then kills the whole process group, and so the program's own workers too.
_GUARDED = '(read -r _ <"/dev/fd/$0"; kill -s KILL 0) </dev/null >/dev/null 2>&1 & exec "$@"'


@contextmanager
def tethered(
    command: Sequence[str | os.PathLike[str]],
    *,
    stdin: int = subprocess.DEVNULL,
    stdout: int = subprocess.DEVNULL,
    stderr: int = subprocess.DEVNULL,
    env: Mapping[str, str] | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Killed with its children when the block or this process ends. One not found exits 127."""
    watched, held = os.pipe()
    with ExitStack() as afterwards:
        try:
            process = subprocess.Popen(
                ["/bin/sh", "-c", _GUARDED, str(watched), *command],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=env,
                pass_fds=[watched],
                start_new_session=True,
            )
            yield afterwards.enter_context(process)
        finally:
            os.close(watched)
            os.close(held)
