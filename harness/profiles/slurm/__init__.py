"""A script that Slurm runs, or that calls srun: what one of its nodes gets."""

import re
import shlex
from collections.abc import Callable

from harness.core.errors import InputError
from harness.profiles import docker, shell
from harness.profiles.job import Job
from harness.profiles.launch import programs
from harness.profiles.shell import Outside
from harness.profiles.slurm.request import Directive, Request
from harness.profiles.slurm.script import Script
from harness.profiles.variables import filled_in


def jobs(text: str, outside: Outside) -> list[Job]:
    """None for a script that has no directive and calls neither srun nor sbatch."""
    components, late = _header(text, filled_in(outside.supplied))
    found: list[Job] = []
    for index, directives in enumerate(components):
        header = Request(directives)
        inside = Outside(outside.supplied, header.variables(), outside.budget)
        commands = shell.commands(text, inside)
        # A container of Docker's is outside the job's cgroup, so its own limits are what count.
        if containers := docker.jobs(commands, inside):
            for job in containers:
                job.nodes = header.stated_nodes()
            return containers
        script = Script(header, commands, inside, late)
        script.name = f"component-{index}" if components[1:] else ""
        found += [script] if directives or script.calls_slurm else []
    return found


def _header(text: str, fill: Callable[[str], str]) -> tuple[list[list[Directive]], list[int]]:
    """The directives of each component, and the lines of those that sbatch ignores."""
    components: list[list[Directive]] = [[]]
    late, in_header = [], True
    for number, line in enumerate(text.split("\n"), 1):
        if not re.match(r"\s*#SBATCH\b", line):
            in_header = in_header and line.lstrip()[:1] in ("", "#")
        elif not in_header or not line.startswith("#"):
            late.append(number)
        elif line.split()[1:2] in (["hetjob"], ["packjob"]):
            components.append([])
        else:
            options = programs.options_of(programs.SBATCH, _words(fill(line), number))
            components[-1] += [Directive.of(option, number) for option in options]
    return components, late


def _words(line: str, number: int) -> list[str]:
    try:
        words = shlex.split(line.removeprefix("#SBATCH")[:10_000], comments=True)
    except ValueError:
        raise InputError(f"line {number} has an open quote", "Close it.") from None
    if words and not words[0].partition("=")[0].isascii():
        cause = f"the option on line {number} is not plain text, and sbatch refuses that"
        raise InputError(cause, "Type it again, with plain blanks and dashes.")
    return words
