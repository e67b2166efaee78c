"""Reaches an ssh:// engine as the docker command does: through `ssh` and the user's own settings.

docker-py has two ways, and both need paramiko. One reads little of ~/.ssh/config. The other has
no time-outs, and forces port 22. Here each connection is a real socket, with an `ssh` behind it.
"""

import shlex
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

from docker.transport.basehttpadapter import BaseHTTPAdapter
from urllib3.connection import HTTPConnection
from urllib3.connectionpool import HTTPConnectionPool

from harness.host.child_process import tethered


def ssh_command(url: str) -> list[str]:
    parts = urlsplit(url)
    if not parts.hostname or parts.password or parts.query or parts.fragment:
        raise ValueError("write it as ssh://[USER@]HOST[:PORT][/SOCKET]")
    user = ["-l", parts.username] if parts.username else []
    port = ["-p", str(parts.port)] if parts.port else []
    where = [f"--host=unix://{parts.path}"] if parts.path.strip("/") else []
    remote = shlex.join(["docker", *where, "system", "dial-stdio"])
    return ["ssh", "-T", *user, *port, "--", parts.hostname, remote]


class SshAdapter(BaseHTTPAdapter):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._pool = _Pool("localhost", maxsize=4, command=ssh_command(url))

    def get_connection(self, url: object, proxies: object = None) -> HTTPConnectionPool:
        return self._pool

    def request_url(self, request: Any, proxies: object) -> str:
        return str(request.path_url)

    def close(self) -> None:
        self._pool.close()


class _Ssh:
    """It ends when its socket is closed, or at the latest with this process."""

    def __init__(self, command: list[str]) -> None:
        self.socket, theirs = socket.socketpair()
        self._complaint = ""
        with theirs, ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            end, errors = theirs.fileno(), self._errors.fileno()
            process = stack.enter_context(tethered(command, stdin=end, stdout=end, stderr=errors))
            arguments = (process, stack.pop_all())
        self._reaper = threading.Thread(target=self._reap, args=arguments, daemon=True)
        self._reaper.start()

    def _reap(self, process: "subprocess.Popen[bytes]", stack: ExitStack) -> None:
        with stack, suppress(OSError):
            process.wait()
            self._errors.seek(0)
            self._complaint = self._errors.read(4096).strip().rpartition("\n")[2]

    def complaint(self) -> str:
        self._reaper.join(1)
        return self._complaint


class _Connection(HTTPConnection):
    def __init__(self, *, command: list[str], **options: Any) -> None:
        super().__init__(**options)
        self._command = command

    def _new_conn(self) -> socket.socket:
        self._ssh = _Ssh(self._command)
        self._ssh.socket.settimeout(self.timeout)
        return self._ssh.socket

    def getresponse(self) -> Any:
        try:
            return super().getresponse()
        except ConnectionError as error:
            raise ConnectionError(self._ssh.complaint() or str(error)) from None


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection
