"""pytest's entry point. It is loaded into every project, so it does next to nothing by itself."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from harness.pytest_front.summary import Summary

_OPTIONS: dict[str, dict[str, Any]] = {
    "target": {
        "action": "append",
        "metavar": "T",
        "help": "stack:NAME[+PACKAGE=VERSION], env:PATH or an image. Repeatable. "
        "Default: stack:reference.",
    },
    "runtime": {"metavar": "R", "help": "auto (the default), runc or docker."},
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ddp-harness")
    for name, settings in _OPTIONS.items():
        group.addoption(f"--ddp-{name}", dest=f"ddp_{name}", **settings)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    """--target and --runtime are common names, so a project or plugin that has them keeps them."""
    yield
    typed = {arg.partition("=")[0] for arg in args}
    for name, settings in _OPTIONS.items():
        if typed & {f"--{name}", "--help", "-h"}:
            alias = {**settings, "dest": f"ddp_{name}", "help": f"The same as --ddp-{name}."}
            if not _is_taken(parser, f"--{name}"):
                parser.getgroup("ddp-harness").addoption(f"--{name}", **alias)


def _is_taken(parser: pytest.Parser, flag: str) -> bool:
    # pytest has no public way to ask, and before 9.0 a clash shows only when it is too late.
    groups = [parser._anonymous, *parser._groups]
    return any(flag in option.names() for group in groups for option in group.options)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ddp_scenario: a ddp-harness scenario, run in containers")
    config.pluginmanager.register(Summary(config), "ddp-harness-summary")
    chosen = config.getoption("ddp_target") or config.getoption("ddp_runtime")
    if chosen and not hasattr(config, "workerinput") and not config.getoption("help"):
        from harness.pytest_front.items import check_options

        check_options(config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name != "scenario.py":
        return None
    from harness.pytest_front.items import collect_declaration

    return collect_declaration(file_path, parent)


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makemodule(
    module_path: Path, parent: pytest.Collector
) -> Generator[None, pytest.Module | None, pytest.Module | None]:
    """A declaration that is named on the command line is not a test module as well."""
    module = yield
    if module_path.name == "scenario.py":
        from harness.catalogue import is_declaration

        if is_declaration(module_path):
            return None
    return module
