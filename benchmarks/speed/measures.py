"""The measures that time a whole command."""

import os
import re

from benchmarks.speed.generated import trivial_scenarios
from benchmarks.speed.lines import lines_of
from benchmarks.speed.table import Row
from benchmarks.speed.timing import Failure, medians, timed
from benchmarks.speed.workbench import PROGRAMS, ROOT, Invocation, Workbench
from harness.host import paths
from harness.scenario import catalogue

_PROFILE = 'shm = "2g"\nmemory = "8g"\n'
_FEW_SCENARIOS = 5
_FEW_SAVED = 50
_REPORTS = ("--junit=junit.xml", "--markdown=report.md", "--html=report.html")
# They would lead a fresh clone back to this checkout, or pass on this make's options.
_NOT_A_NEWCOMERS = ("PYTHONPATH", "VIRTUAL_ENV", "MAKEFLAGS", "MAKELEVEL", "MFLAGS")


def founding(bench: Workbench) -> list[Row]:
    done = bench.founding_by_harness
    in_seconds = Row("The same, by the clock", done.seconds, goal=None if bench.only else 90)
    return [_against_script(bench, done), in_seconds]


def founding_docker(bench: Workbench) -> list[Row]:
    return [_against_script(bench, bench.run_same_cases(bench.founding, "--target", bench.image))]


def _against_script(bench: Workbench, done: Invocation) -> Row:
    return Row(
        f"{_selection(bench)} ({len(lines_of(bench.founding))} cases), {done.runtime}",
        done.seconds,
        against=("shell script", bench.founding_by_script),
        goal=None if bench.only else 0.4,
    )


def _selection(bench: Workbench) -> str:
    return f"Only {', '.join(bench.only)}" if bench.only else "The founding nine"


def memory(bench: Workbench) -> list[Row]:
    megabytes = bench.founding_by_harness.peak_memory / 1e6
    measure = f"{_selection(bench)}: the harness's own peak memory"
    return [Row(measure, megabytes, unit="MB", goal=None if bench.only else 150)]


def gate(bench: Workbench) -> list[Row]:
    profile = bench.new_folder("profile") / "profile.toml"
    profile.write_text(_PROFILE)
    gating = {entry.scenario.id for entry in bench.founding if entry.scenario.production}
    # If none of them gates, the command is left to say so.
    only = [f"--only={name}" for name in sorted(gating.intersection(bench.only) or bench.only)]
    done = bench.invoke(["gate", bench.image, "--profile", profile, *only])
    measure = f"A green `gate` on the reference image ({len(done.scenarios)} scenarios)"
    return [Row(measure, done.seconds, goal=None if bench.only else 30)]


def demo(bench: Workbench) -> list[Row]:
    folder = bench.new_folder("demo")
    env = {name: value for name, value in os.environ.items() if name not in _NOT_A_NEWCOMERS}
    env["XDG_CACHE_HOME"] = str(folder / "cache")
    try:
        timed(["git", "clone", "--quiet", ROOT, "clone"], folder)
        seconds = timed(["make", bench.demo_target], folder / "clone", env=env).seconds
    finally:
        paths.remove_tree(folder / "cache")
    measure = f"`make {bench.demo_target}` from a fresh clone and an empty cache"
    return [Row(measure, seconds, goal=120 if bench.demo_target == "demo" else None)]


def startup(bench: Workbench) -> list[Row]:
    ids = {entry.scenario.id for entry in catalogue.built_in()}

    def naming_all(program: str, *arguments: str) -> float:
        done = timed([PROGRAMS / program, *arguments], ROOT)
        if missing := ids - set(re.findall(r"[a-z0-9-]+", done.output)):
            raise Failure(f"{program} left out {', '.join(sorted(missing))}")
        return done.seconds

    contenders = {
        "list": lambda: naming_all("ddp-harness", "list"),
        "help": lambda: timed([PROGRAMS / "ddp-harness", "--help"], ROOT).seconds,
        "collect": lambda: naming_all("pytest", "scenarios/", "--collect-only", "-q"),
    }
    took = medians(contenders, bench.rounds or 5)
    return [
        Row(f"`ddp-harness list`, of {len(ids)} scenarios", took["list"], goal=0.3),
        Row("`ddp-harness --help`", took["help"], goal=0.3),
        Row(f"Collecting all {len(ids)} scenarios", took["collect"], goal=1),
    ]


def scale(bench: Workbench) -> list[Row]:
    few, many = (
        bench.run([*trivial_scenarios(bench.new_folder("scale"), count), "--target", bench.stack])
        for count in (_FEW_SCENARIOS, 10 * _FEW_SCENARIOS)
    )
    measure = f"{len(many.scenarios)} scenarios that do next to nothing, {many.runtime}"
    against = (f"{len(few.scenarios)} of them", few.seconds)
    return [Row(measure, many.seconds, against=against, goal=10)]


def saving(bench: Workbench) -> list[Row]:
    """The scenarios share their runs, whose time would hide that of keeping the verdicts."""

    def saved(count: int) -> Invocation:
        chosen = trivial_scenarios(bench.new_folder("saving"), count, alike=True)
        return bench.run([*chosen, "--target", bench.stack, *_REPORTS])

    few, many = saved(_FEW_SAVED), saved(10 * _FEW_SAVED)
    costs = {
        "time": (many.seconds, few.seconds, "s"),
        "peak memory": (many.peak_memory / 1e6, few.peak_memory / 1e6, "MB"),
        "bytes written": (many.written / 1e6, few.written / 1e6, "MB"),
    }
    measure, fewer = f"Saving {len(many.scenarios)} scenarios", f"{len(few.scenarios)} of them"
    return [
        Row(f"{measure}: {name}", figure, unit=unit, against=(fewer, other), goal=12)
        for name, (figure, other, unit) in costs.items()
    ]
