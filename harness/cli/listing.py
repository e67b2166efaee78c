"""`ddp-harness list`."""

from dataclasses import asdict
from typing import Any

from harness.cli.options import JsonFile, ScenarioFolders, answer, check_json_file
from harness.reproduce import gpu_runs
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of


def list_scenarios(json_file: JsonFile = None, folders: ScenarioFolders = None) -> None:
    """List the scenarios."""
    check_json_file(json_file)
    entries = catalogue.discover(folders or ())
    width = max(len(entry.scenario.id) for entry in entries)
    lines = [f"{'ID':<{width}}  FIDELITY  TRIGGER    GPUS  TITLE"]
    for entry in entries:
        scenario, mark = entry.scenario, gpu_runs.mark(entry)
        columns = f"{scenario.id:<{width}}  {scenario.fidelity:<8}  {scenario.trigger:<9}"
        title = f"{scenario.title} [{mark}]" if mark else scenario.title
        lines.append(f"{columns}  {gpus_of(scenario):<4}  {title}")
    answer(json_file, [_row(entry) for entry in entries], "\n".join(lines))


def _row(entry: catalogue.LoadedScenario) -> dict[str, Any]:
    scenario, gpu_run = entry.scenario, gpu_runs.last_run(entry)
    return {
        "id": scenario.id,
        "title": scenario.title,
        "fidelity": scenario.fidelity,
        "stand_in": scenario.stand_in,
        "trigger": scenario.trigger,
        "gpus": gpus_of(scenario),
        "gpu_run": asdict(gpu_run) if gpu_run else None,
        "note": gpu_runs.mark(entry),
        "fixes": list(scenario.fixes),
        "myths": list(scenario.myths),
    }
