"""Programs on a real pseudo-terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_OF_THE_CALLER = ("NO_COLOR", "FORCE_COLOR", "PY_COLORS", "TTY_", "PYTHONUNBUFFERED")


def users_environment(**variables):
    """A terminal that has colours, and the command on PATH."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_OF_THE_CALLER)}
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return {**inherited, "TERM": "xterm", "PATH": path, **variables}


def on_a_terminal(command, typed="", **variables):
    """Returns the exit code, and all that was shown."""
    ours, theirs = pty.openpty()
    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    words = ["timeout", "--signal=KILL", "300", "setsid", "--wait", "--ctty", *command]
    with subprocess.Popen(words, env=users_environment(**variables), **ends) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError):  # Linux ends a terminal with EIO
            while more := os.read(ours, 1 << 16):
                shown += more
        process.wait()
        os.close(ours)
    return process.returncode, shown.decode(errors="replace")
