"""The command, with the stacks and the runc that `containers/` in the working folder names."""

import os
import subprocess
import sys
from pathlib import Path

from harness.conda.lock import Lock, write_lock
from mirrors import lock_of, publish
from support import NO_ENGINE

_MAIN = """
import pathlib, runpy
from harness.host import paths
real = paths.bundled
paths.bundled = lambda name: pathlib.Path(name).absolute() if name == "containers" else real(name)
runpy.run_module("harness", run_name="__main__")
"""
TINY_HARNESS = [sys.executable, "-c", _MAIN]


def define_tiny_stack(channel, files=None):
    """`tiny`, for TINY_HARNESS. The channel has a version 2 of its tool as well."""
    folder = Path("containers/stacks")
    folder.mkdir(parents=True)
    system = [publish(channel, name) for name in ("bash", "coreutils")]
    system.append(publish(channel, "sysroot_linux-64", "2.34"))
    publish(channel, "tool", "2")
    lock = Lock((*system, publish(channel, "tool", files=files)))
    write_lock(lock, folder / "tiny.lock")
    write_lock(lock_of(channel, "runc"), folder.with_name("runc.lock"))
    (folder / "tiny.toml").write_text('description = "A test"\nversions = {tool = "1"}\n')
    return lock


def tiny(*arguments, within=(), **env):
    command = [*within, *TINY_HARNESS, *map(str, arguments)]
    env = {**os.environ, **NO_ENGINE, **env}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert "Traceback" not in done.stderr, done.stderr
    return done
