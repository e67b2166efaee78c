"""A relay in front of the engine's socket, which can die or hang in the engine's place."""

import asyncio
import os
import re
import threading
from contextlib import contextmanager, suppress

import pytest

from support import wait_until


def engine_socket():
    host = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    if not host.startswith("unix://") or not os.path.exists(host.removeprefix("unix://")):
        pytest.skip("the engine is not on a known local socket")
    return host.removeprefix("unix://")


class Relay:
    """At the first request that fits the pattern of `fail`, its `how` begins:

    dies: every connection is cut, and so is each new one. hangs: nothing more passes.
    blinks: every connection is cut, and new ones work. dawdles: that one request is a second late.
    """

    def __init__(self):
        self.host = None
        self.has_failed = False
        self._engine = engine_socket()
        self._pattern = self._how = self._state = self._loop = None
        self._writers = set()

    def fail(self, how, pattern):
        self._how, self._pattern = how, re.compile(pattern.encode())

    def recover(self):
        """Once the failure is over: a client may give up before the relay has seen its request,
        or come back on a pooled connection that is just about to be cut."""
        wait_until(lambda: self.has_failed)
        asyncio.run_coroutine_threadsafe(self.resume(), self._loop).result()

    async def resume(self):
        self._state = None

    async def serve(self, reader, writer):
        if self._state == "dies":
            writer.transport.abort()
            return
        engine_reader, engine_writer = await asyncio.open_unix_connection(self._engine)
        self._writers |= {writer, engine_writer}
        await asyncio.gather(self._pass(reader, engine_writer), self._pass(engine_reader, writer))
        writer.close()
        engine_writer.close()

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _pass(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                if self._pattern and self._pattern.search(data):
                    await self._begin_to_fail()
                while self._state == "hangs":
                    await asyncio.sleep(0.02)
                if writer.is_closing():
                    return
                writer.write(data)
                await writer.drain()
            if writer.can_write_eof() and not writer.is_closing():
                writer.write_eof()
                return
        writer.close()

    async def _begin_to_fail(self):
        self._loop = asyncio.get_running_loop()
        self._state, self._pattern, self.has_failed = self._how, None, True
        if self._how == "dawdles":
            await asyncio.sleep(1)
        elif self._how != "hangs":
            self.cut()


@contextmanager
def relayed(path=None, tls=None):
    """On the socket at `path`, or else on a port of loopback."""
    relay, ready, stop = Relay(), threading.Event(), threading.Event()

    async def main():
        if path:
            server = await asyncio.start_unix_server(relay.serve, path)
            relay.host = f"unix://{path}"
        else:
            server = await asyncio.start_server(relay.serve, "127.0.0.1", 0, ssl=tls)
            relay.host = f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        ready.set()
        await asyncio.to_thread(stop.wait)
        server.close()
        await relay.resume()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            relay.cut()
            await asyncio.wait(others, timeout=0.05)

    thread = threading.Thread(target=lambda: asyncio.run(main()))
    thread.start()
    try:
        assert ready.wait(30)
        yield relay
    finally:
        stop.set()
        thread.join()
