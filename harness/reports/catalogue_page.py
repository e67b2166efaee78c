"""Prints docs/catalogue.md, from the built-in declarations. `make docs` runs it."""

import re
from collections.abc import Iterator, Mapping, Sequence

from harness.reports.wording import error_lines, settings_of, signs_of
from harness.scenario import catalogue
from harness.scenario.cases import gpus_of
from harness.scenario.conditions import Conditions
from harness.scenario.declaration import Scenario

_INTRODUCTION = """\
<!-- Generated from scenarios/*/scenario.py by `make docs`. -->
# The catalogue

Search this page for your error line; `N` stands for a number, and `...` for any text.
`ddp-harness run ID` reproduces a failure and proves its fixes, on your image with `--target`.
[What the scenarios do and do not show](fidelity.md) has the caveats and the measured figures.
"""


def page(scenarios: Sequence[Scenario]) -> str:
    index = [f"| [`{one.id}`](#{one.id}) | {_escaped(one.title)} |" for one in scenarios]
    lines = [_INTRODUCTION, "| Id | Failure |", "|---|---|", *index]
    return "\n".join([*lines, *(line for one in scenarios for line in _section(one))]) + "\n"


def _section(scenario: Scenario) -> Iterator[str]:
    symptom = scenario.symptom
    yield f"\n## {scenario.id}\n\n**{_escaped(scenario.title)}.** {_escaped(scenario.mechanism)}\n"
    yield f"{signs_of(symptom)}\n"
    if lines := error_lines(symptom):
        yield "\n".join(["```text", *lines, "```\n"])
    fault = _escaped(settings_of(scenario.fault))
    yield f"- **Fault:** {fault}. The trigger is {scenario.trigger}."
    yield from _remedies("Fix", scenario.fixes)
    yield from _remedies("Myth", scenario.myths)
    if scenario.stand_in:
        yield f"- **Stand-in:** {_escaped(scenario.stand_in)}."
    if gpus := gpus_of(scenario):
        yield f"- **Needs {gpus} GPU(s).** [GPUs](gpus.md) says whether it has run on one yet."
    if scenario.workload.nodes > 1:
        yield f"- It runs on [{scenario.workload.nodes} nodes](nodes.md)."
    if scenario.production:
        yield "- It is part of [the gate](gate.md)."
    sources = [
        f"[{_escaped(source.title)}]({source.url})" if source.url else _escaped(source.title)
        for source in scenario.sources
    ]
    yield f"- **Sources:** {'; '.join(sources)}."


def _remedies(kind: str, remedies: Mapping[str, Conditions]) -> Iterator[str]:
    for name, conditions in remedies.items():
        yield f"- **{kind}** `{name}`: {_escaped(settings_of(conditions))}."


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*<\[\]|]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


if __name__ == "__main__":
    print(page([entry.scenario for entry in catalogue.built_in()]), end="")
