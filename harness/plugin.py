"""pytest's entry point. It is loaded into every project, so it does next to nothing by itself."""

import os
import sys
from collections.abc import Generator
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from harness.host.paths import PACKAGE
from harness.pytest_front.places import USUAL_ADDOPTS, has_other_places
from harness.pytest_front.summary import NAME, Summary, summary_of

_OPTIONS: dict[str, dict[str, Any]] = {
    "target": {
        "action": "append",
        "metavar": "T",
        "help": "stack:NAME[+PACKAGE=VERSION], env:PATH, tao:GROUP/TASK or an image. Repeatable. "
        "Default: stack:reference, or stack:cuda with --device cuda.",
    },
    "runtime": {
        "metavar": "R",
        "help": "auto (the default), runc, docker, kubernetes, slurm or process.",
    },
    "device": {"metavar": "D", "help": "cpu (the default), or cuda: NCCL, with a GPU a rank."},
    "record": {
        "action": "store_true",
        "default": None,
        "help": "Note the scenarios that ran on a GPU in gpu-runs.json, beside their folders.",
    },
    "shard": {"metavar": "I/N", "help": "Only part I of N, for `ddp-harness merge` to join."},
    "shard-times": {"metavar": "FILE", "help": "Balance the shards by the times in these results."},
    "json": {"metavar": "FILE", "help": "Write results there. For several targets, name {target}."},
    "profile": {"metavar": "FILE", "help": "Gate the targets under this job file's limits."},
    "select": {"metavar": "NAME", "help": "Which service, container or step of the job file."},
    "set": {
        "action": "append",
        "metavar": "NAME=VALUE",
        "help": "A variable that the job file leaves open.",
    },
    "baseline": {"metavar": "FILE", "help": "The gate's baseline, with its waivers."},
    "ranks": {"metavar": "N", "type": int, "help": "The gate's ranks."},
    "workers": {"metavar": "N", "type": int, "help": "The gate's DataLoader workers a rank."},
    "batch-bytes": {"metavar": "SIZE", "help": "The size of one of the gate's batches."},
    "python": {"metavar": "PATH", "help": "The job's Python, for the gate."},
    "require": {
        "action": "append",
        "metavar": "NAME",
        "help": "A package that has to work, or mpi.",
    },
    "strict": {"action": "store_true", "default": None, "help": "Make the gate's warnings red."},
    "memory-growth": {"metavar": "PERCENT", "type": int, "help": "How far peak memory may rise."},
    "memory-floor": {"metavar": "SIZE", "help": "A rise in peak memory that is never red."},
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ddp-harness")
    for name, settings in _OPTIONS.items():
        group.addoption(f"--ddp-{name}", **settings)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    """--target and the rest are common names, so a project or plugin that has one keeps it."""
    _release_package_name()
    # Until those options exist pytest takes their values for paths, and `docker` may well be one.
    paths = early_config.known_args_namespace.file_or_dir
    with_values = [f"--{name}" for name, settings in _OPTIONS.items() if "metavar" in settings]
    for flag, value in pairwise(args):
        if flag in with_values and value in paths:
            paths.remove(value)
    yield
    typed = {arg.partition("=")[0] for arg in args}
    for name, settings in _OPTIONS.items():
        if typed & {f"--{name}", "--help", "-h"} and not _is_taken(parser, f"--{name}"):
            dest = f"ddp_{name.replace('-', '_')}"
            alias = {**settings, "dest": dest, "help": f"The same as --ddp-{name}."}
            parser.getgroup("ddp-harness").addoption(f"--{name}", **alias)


def _release_package_name() -> None:
    """`harness` is a common name too. The next import finds a project's own, if it has one."""
    if "harness.scenario" not in sys.modules:
        sys.modules.pop("harness", None)


def _is_declaration(path: Path) -> bool:
    if path.name != "scenario.py":
        return False
    package = find_spec("harness")
    if not package or package.origin != str(PACKAGE / "__init__.py"):
        return False
    from harness.scenario.catalogue import is_declaration

    return is_declaration(path)


def _is_taken(parser: pytest.Parser, flag: str) -> bool:
    # pytest has no public way to ask, and before 9.0 a clash shows only when it is too late.
    groups = [parser._anonymous, *parser._groups]
    return any(flag in option.names() for group in groups for option in group.options)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ddp_scenario: a ddp-harness scenario, run in containers")
    config.pluginmanager.register(Summary(config), NAME)
    if USUAL_ADDOPTS in os.environ:  # or a pytest that a test starts would get our arguments
        os.environ["PYTEST_ADDOPTS"] = os.environ.pop(USUAL_ADDOPTS)
    if hasattr(config, "workerinput") or config.getoption("help"):
        return
    chosen = any(config.getoption(f"--ddp-{name}") is not None for name in _OPTIONS)
    if chosen:
        from harness.pytest_front.judges import check_options

        check_options(config)
    if has_other_places(config) and (chosen or _is_given_scenarios(config)):
        from harness.pytest_front.remote import RemoteWorkers

        config.pluginmanager.register(RemoteWorkers(config))


def _is_given_scenarios(config: pytest.Config) -> bool:
    given = (config.invocation_params.dir / arg.partition("::")[0] for arg in config.args)
    return any(_is_declaration(one) for path in given for one in (path, *path.rglob("scenario.py")))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    """A shard is of what -k, -m and other plugins have left."""
    if config.getoption("ddp_profile") is not None:
        from harness.pytest_front.items import image_items

        items[:0] = image_items(session, items)
    yield
    if config.getoption("ddp_shard") is not None or config.getoption("ddp_json") is not None:
        from harness.pytest_front.sharing import take_share

        summary_of(config).plan = take_share(config, items)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not _is_declaration(file_path):
        return None
    from harness.pytest_front.items import collect_declaration

    return collect_declaration(file_path, parent)


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makemodule(
    module_path: Path, parent: pytest.Collector
) -> Generator[None, pytest.Module | None, pytest.Module | None]:
    """A declaration that is named on the command line is not a test module as well."""
    module = yield
    return None if _is_declaration(module_path) else module
