"""One scenario in a few lines of plain text."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from textwrap import indent

from harness.profiles.profile import Edit
from harness.profiles.titles import title
from harness.reports.advice import advise
from harness.reports.printable import printable
from harness.reports.remedies import fixes_of, myths_of, text_lines
from harness.reports.wording import error_lines, sentence, settings_of, signs_of
from harness.reproduce import gpu_runs
from harness.scenario.cases import FAULT, gpus_of
from harness.scenario.catalogue import LoadedScenario


def explain(entry: LoadedScenario, platform: str | None) -> str:
    scenario = entry.scenario
    fault = settings_of(scenario.fault) or "in the command's own code"
    facts: dict[str, list[str]] = {
        "Confirm": [scenario.confirm],
        "Layer": [scenario.layer],
        "Fault": [
            f"{fault}. The trigger is {scenario.trigger}.",
            *(f"  {line}" for line in entry.code_changed_by(FAULT)),
        ],
        "Stand-in": [
            sentence(scenario.stand_in or ""),
            "That takes the place of the real cause." if scenario.stand_in else "",
        ],
        "Caveat": [scenario.caveat],
        "Needs": [f"{gpus} GPU(s)"] if (gpus := gpus_of(scenario)) else [],
        "Nodes": [str(nodes)] if (nodes := scenario.workload.nodes) > 1 else [],
        "Note": [gpu_runs.mark(entry) or ""],
        "Sources": [" ".join(filter(None, (one.title, one.url))) for one in scenario.sources],
        "Workload": [
            scenario.workload.command
            or str((entry.path.parent / scenario.workload.script).resolve())
        ],
    }
    fixes = [f"  {line}" for line in _fixes(entry, platform)]
    myths = [f"  {line}" for myth in myths_of(entry) for line in text_lines(myth)]
    paragraphs = [
        [f"{scenario.id}: {scenario.title}", *filter(None, [scenario.mechanism])],
        [signs_of(scenario.symptom), *(f"  {line}" for line in error_lines(scenario.symptom))],
        [
            f"{'' if index else label + ':':<10}{line}"
            for label, lines in facts.items()
            for index, line in enumerate(filter(None, lines))
        ],
        [f"Fixes, for {title(platform)}:" if platform else "Fixes:", *fixes] if fixes else [],
        ["Myths, or popular advice that does not help:", *myths] if myths else [],
        [
            f"Prove them on your image: ddp-harness run {scenario.id} --target IMAGE",
            *([] if platform else ["For the fixes in your platform's syntax, add --for PLATFORM."]),
        ],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in paragraphs if lines))


def edit_lines(edits: Iterable[Edit]) -> Iterator[str]:
    for edit in edits:
        yield edit.where + (":" if edit.text else "")
        yield from indent(edit.text, "    ").splitlines()


def _fixes(entry: LoadedScenario, platform: str | None) -> Iterator[str]:
    for one in fixes_of(entry):
        advice = advise(entry.scenario, entry.scenario.fixes[one.name], platform)
        # A snippet has the settings in it.
        shown = replace(one, variables=(), capabilities=()) if advice.edits else one
        first, *rest = text_lines(replace(shown, notes=(*advice.notes, *one.notes)))
        yield from (first, *(f"  {line}" for line in edit_lines(advice.edits)), *rest)
