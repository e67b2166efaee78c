"""Stops a scenario whose xdist controller has gone. execnet would let it run for 5 s more."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pytest


@contextmanager
def interrupted_if_orphaned(config: pytest.Config) -> Iterator[None]:
    ended = threading.Event()
    # xdist has no public way to its channel. Without this plugin, execnet's delay is all we lose.
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__name__ == "WorkerInteractor" and hasattr(plugin, "channel"):
            threading.Thread(target=_watch, args=(plugin.channel, ended), daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _watch(channel: Any, ended: threading.Event) -> None:
    while not ended.wait(0.2):
        with suppress(channel.TimeoutError):
            with suppress(EOFError):
                channel.waitclose(0)
            os.kill(os.getpid(), signal.SIGINT)  # as execnet does in the end
            return
