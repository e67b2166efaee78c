"""Scenarios that the benchmark writes for the harness to run."""

from collections.abc import Sequence
from pathlib import Path

from harness.scenario import catalogue

_TRIVIAL = """\
from harness import Conditions, Crash, Scenario, Workload

scenario = Scenario(
    id={id!r},
    title="Two MiB do not fit in one",
    needs={needs!r},
    workload=Workload(ranks=1, launcher="none"),
    fault=Conditions(shm="1m"),
    symptom=Crash("No space left on device", evidence="shm-full"),
    fixes={{"more-shm": Conditions(shm="4m")}},
)
"""
# Each has a file name of its own in it, since the harness would do equal runs only once.
_TRIVIAL_WORKLOAD = """\
from harness.inside import job

with open("/dev/shm/{id}", "wb") as file:
    written = file.write(bytes(2 << 20))
job.report(written, expected=2 << 20)
"""
_WITH_ONE_FIX = """\
from dataclasses import replace
from runpy import run_path

from harness import Scenario

scenario: Scenario = run_path({path!r})["scenario"]
scenario = replace(scenario, fixes={{{fix!r}: scenario.fixes[{fix!r}]}}, myths={{}})
"""


def trivial_scenarios(
    folder: Path, count: int, needs: Sequence[str] = (), *, alike: bool = False
) -> list[str]:
    """Three runs each, which do next to nothing. Returns the arguments that select them.

    Those that are `alike` share the same three.
    """
    ids = [f"trivial-{index}" for index in range(count)]
    for name in ids:
        (folder / name).mkdir()
        (folder / name / catalogue.DECLARATION).write_text(_TRIVIAL.format(id=name, needs=[*needs]))
        (folder / name / "workload.py").write_text(
            _TRIVIAL_WORKLOAD.format(id="alike" if alike else name)
        )
    return [*ids, "--scenarios", str(folder)]


def with_one_fix(
    entry: catalogue.LoadedScenario, fix: str, folder: Path
) -> catalogue.LoadedScenario:
    """A scenario cut down to three runs. In `--scenarios folder` it replaces the whole one."""
    for name, text in entry.files.items():
        (folder / name).write_text(text)
    (folder / catalogue.DECLARATION).write_text(_WITH_ONE_FIX.format(path=str(entry.path), fix=fix))
    return catalogue.load(folder / catalogue.DECLARATION)[0]
