"""Reads what `tao info --verbose` prints: which image the TAO launcher uses for which task.

A pasted copy has lost its indentation, so the nesting is taken from the order of the headings:

    [GROUP:  dockers:]  [REPOSITORY:]  TAG:  docker_registry: HOST  tasks:  1. TASK  2. TASK
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.core.errors import InputError

UNGROUPED = ""
WAY_OUT = "Save the whole output of `tao info --verbose`, from launcher 4.0 or later."

_BANNER = "Configuration of the TAO Toolkit Instance"
_ENTRY = re.compile(r"([\w./-]{1,255}):(?:\s+(\S+))?")
_REGISTRY = re.compile(r"[!-~]{1,255}")
_TASK = re.compile(r"(?:\d+\.|[-*•])\s*([\w-]{1,255})")


class TaoImage(NamedTuple):
    registry: str
    repository: str
    tag: str

    def __str__(self) -> str:
        return f"{self.registry}/{self.repository}:{self.tag}"


@dataclass(frozen=True)
class Listing:
    # Launcher 4.0 has the one group UNGROUPED.
    groups: dict[str, dict[str, TaoImage]]
    reaches_the_end: bool


@dataclass
class _Block:
    """One image, and the headings that lead to it from the image before."""

    line: int = 0
    headings: list[str] = field(default_factory=list)
    registry: str = ""
    tasks: list[str] = field(default_factory=list)


def read_listing(text: str, source: str) -> Listing:
    lines = [line.strip().lstrip(">").strip() for line in text.splitlines()]
    groups: dict[str, dict[str, TaoImage]] = {}
    tasks: dict[str, TaoImage] | None = None
    repository = ""
    for block in _blocks(lines):
        match block.headings:
            case [*before, "dockers", repository, tag]:
                group = before[-1] if before else UNGROUPED
                if group in groups:
                    cause = f"{source} holds a second listing, at line {block.line}"
                    raise InputError(cause, "Keep each in a file of its own.")
                tasks = groups[group] = {}
            case [repository, tag] if repository != "dockers":
                pass
            case [tag]:
                pass
            case _:
                tag = ""
        if tasks is None or not tag or not block.registry:
            cause = f"{source}, line {block.line}: tasks with no group, image, tag or registry"
            raise InputError(cause, WAY_OUT)
        # Launcher 4.0.1 lists some tasks under two images, and uses the later.
        tasks.update(dict.fromkeys(block.tasks, TaoImage(block.registry, repository, tag)))
    if not groups:
        raise InputError(f"{source} lists no tasks with their images", WAY_OUT)
    return Listing(groups, any(line.startswith("format_version:") for line in lines))


def _blocks(lines: list[str]) -> Iterator[_Block]:
    """Prompts, log lines and code fences are neither entries nor tasks, and so are passed over."""
    block = _Block()
    for number, line in enumerate(lines, start=1):
        entry = _ENTRY.fullmatch(line)
        key, value = entry.groups() if entry else ("", None)
        is_heading = key not in ("", "tasks") and not value
        if line == _BANNER or key == "format_version" or (is_heading and block.line):
            if block.line:
                yield block
            block = _Block()
        if is_heading:
            block.headings.append(key)
        elif key == "docker_registry" and _REGISTRY.fullmatch(value or ""):
            block.registry = value or ""
        elif key == "tasks":
            if block.line:  # the heading between two lists has been lost
                yield block
                block = _Block()
            block.line = number
        elif block.line and (task := _TASK.fullmatch(line)):
            block.tasks.append(task[1])
    if block.line:
        yield block
