"""Keeps a test away from the developer's cache, mirror and proxy."""

import os

import pytest

from harness.conda import mirror
from mirrors import serving
from support import capped


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """The folder of an empty mirror, which is the one in force, and an empty cache."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("CONDA") or "_LIMIT" in name:
            monkeypatch.delenv(name)
    monkeypatch.delenv("DDP_HARNESS_RUNC", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv(mirror.SETTING, str(tmp_path / "channel"))
    with capped(memory=2 << 30):  # rattler's threads each reserve a stack
        yield tmp_path / "channel"


@pytest.fixture
def server(channel, monkeypatch):
    with serving(channel) as server:
        monkeypatch.setenv(mirror.SETTING, f"http://{server.place}")
        yield server


@pytest.fixture
def no_engine(monkeypatch):
    """An address that is never dialled: docker-py leaks a socket when a connection fails."""
    monkeypatch.setenv("DOCKER_HOST", "none://")
