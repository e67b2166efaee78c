"""A Docker container's standard streams. The engine's failure never passes for the container's."""

import math
import struct
import time
from contextlib import ExitStack, closing

from harness.runtimes.docker.client import Client
from harness.runtimes.docker.engine import engine_errors
from harness.runtimes.protocol import patience

# docker-py's own readers cannot time out, so the engine's frames are unpacked here.
_HEADER = struct.Struct(">4xI")
# Well within the grace after a deadline, so that a stall never passes for a missed one.
_HEARTBEAT_SECONDS = 1
_RUNNING = "running a container"


class Attachment:
    """Made before the start, so that no output is missed and our death closes the input."""

    def __init__(self, client: Client, name: str, lifetime: float) -> None:
        self._client = client
        self._name = name
        self._lifetime = lifetime
        self._unread = b""
        self._heard = self._expiry = math.inf  # until `begin`
        self._gone_since = math.inf
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        with ExitStack() as stack:
            stream = stack.enter_context(client.attach_socket(name, params=streams))
            # docker-py hangs the HTTP response on the stream, to keep it from being collected.
            stack.enter_context(closing(stream._response))
            self._socket = getattr(stream, "_sock", stream)  # all but TLS come wrapped as a file
            self._removal = stack.enter_context(client.await_removal(name))
            self._removal.raise_for_status()
            self.close = stack.pop_all().close

    def identity(self) -> str:
        return self._name

    def begin(self) -> None:
        self._heard = time.monotonic()
        self._expiry = self._heard + self._lifetime

    def send(self, data: bytes, timeout: float) -> None:
        self._socket.settimeout(timeout)
        try:
            self._socket.sendall(data)
        except TimeoutError:
            self._check_on_the_engine()
            raise

    def receive(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while True:
            if len(self._unread) >= _HEADER.size:
                end = _HEADER.size + _HEADER.unpack_from(self._unread)[0]
                if len(self._unread) >= end:
                    frame, self._unread = self._unread[_HEADER.size : end], self._unread[end:]
                    if frame:
                        return frame
                    continue
            if not (piece := self._piece(deadline)):
                # A cut stream ends just as a container's does, but cuts this reply short too.
                with engine_errors(_RUNNING):
                    self._removal.json()
                return b""
            self._unread += piece

    def _piece(self, deadline: float) -> bytes:
        while (remaining := deadline - time.monotonic()) > 0:
            self._socket.settimeout(min(remaining, _HEARTBEAT_SECONDS))
            try:
                piece = bytes(self._socket.recv(1 << 16))
            except ConnectionResetError:  # it ended without reading all of its input, or was cut
                return b""
            except TimeoutError:
                if time.monotonic() >= self._heard + _HEARTBEAT_SECONDS:
                    self._check_on_the_engine()
            else:
                self._heard, self._gone_since = time.monotonic(), math.inf
                return piece
        raise TimeoutError

    def _check_on_the_engine(self) -> None:
        """A quiet container and a hung engine sound the same, so the engine is asked."""
        with engine_errors(_RUNNING):
            exists = self._client.exists(self._name)
            self._heard = time.monotonic()
            if not exists:
                self._gone_since = min(self._gone_since, self._heard)
                too_late = min(self._gone_since + patience(), self._expiry)
                if self._heard + _HEARTBEAT_SECONDS > too_late:
                    raise OSError("the container is gone, and its output never came") from None
