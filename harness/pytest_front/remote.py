"""Mends what xdist does with workers that have the project installed, and need nothing copied."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pytest

from harness.pytest_front.places import USUAL_ADDOPTS

_ADDRESS = re.compile(r"(?:^|//)env:(\w+)=(\w+://.*?)(?=//|$)")
_RESTARTS_A_WORKER = 4


class RemoteWorkers:
    def __init__(self, config: pytest.Config) -> None:
        if config.getoption("maxworkerrestart") is None:
            # As with -n. With --tx a worker that cannot start is restarted for ever.
            config.option.maxworkerrestart = str(_RESTARTS_A_WORKER * len(config.option.tx))

    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        for spec in specs:
            # execnet splits a specification at every //, that of DOCKER_HOST=tcp://HOST too.
            spec.env.update(_ADDRESS.findall(str(spec)))
        session: Any = config.pluginmanager.get_plugin("dsession")
        copies = getattr(session.nodemanager, "roots", None)
        if copies and not (config.getoption("rsyncdir") or config.getini("rsyncdirs")):
            # Unasked, it copies this host's pytest into the folder of each worker.
            session.nodemanager.roots = []
            _pass_arguments_as_typed(config, specs)


def _pass_arguments_as_typed(config: pytest.Config, specs: Sequence[Any]) -> None:
    """xdist refuses any argument that names a file outside its rsync roots, `scenarios/` too."""
    typed = shlex.join(map(str, config.invocation_params.args))
    for spec in specs:
        usual = spec.env.get("PYTEST_ADDOPTS", os.environ.get("PYTEST_ADDOPTS", ""))
        spec.env.update({"PYTEST_ADDOPTS": f"{usual} {typed}", USUAL_ADDOPTS: usual})
    config.invocation_params = replace(config.invocation_params, args=())
