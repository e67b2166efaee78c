"""py-rattler in a process of its own, which is killed when its work is no longer wanted.

Its threads cannot be stopped. In this process they would write on after a signal or an error, and
then panic on finding the interpreter gone.
"""

import json
import select
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any

from harness.host.child_process import tethered

_SERVER = Path(__file__).with_name("rattler_server.py")
# It finds its libraries where this process does, and none in the working folder.
_START = """import runpy, sys
sys.path[:] = sys.argv[2:]
runpy.run_path(sys.argv[1], run_name="__main__")"""


class RattlerError(Exception):
    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        # The name of the exception's class.
        self.kind = kind


class RattlerProcess:
    def __init__(self) -> None:
        libraries = [path for path in sys.path if path]
        command = [sys.executable, "-I", "-c", _START, str(_SERVER), *libraries]
        with ExitStack() as held:
            self._log = held.enter_context(tempfile.TemporaryFile())
            self._process = held.enter_context(
                tethered(command, stdin=PIPE, stdout=PIPE, stderr=self._log.fileno())
            )
            self._held = held.pop_all()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        with suppress(BrokenPipeError):  # of a request that it never read
            self._held.close()

    def ask(self, work: str, every: float, meanwhile: Callable[[], None], **arguments: Any) -> Any:
        """Calls `meanwhile`, which may raise, each time that `every` seconds bring no answer."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        try:
            with suppress(BrokenPipeError):  # it has died, and its log says why
                requests.write(json.dumps([work, arguments]).encode() + b"\n")
                requests.flush()
            while not select.select([answers], [], [], every)[0]:
                meanwhile()
            if not (line := answers.readline()).endswith(b"\n"):
                raise RattlerError("", self._ending())
        except BaseException:
            self.close()
            raise
        answer = json.loads(line)
        if "result" not in answer:
            raise RattlerError(**answer)
        return answer["result"]

    def _ending(self) -> str:
        if (code := self._process.wait()) < 0:
            return f"it was killed by signal {-code}"
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"it ended with exit {code}: {last}"
