"""One scenario's page, for someone who has searched for its error."""

from collections.abc import Iterable, Iterator, Sequence

from harness.reports.facets import facets_of
from harness.reports.page_markup import block, link, prose, remedy_blocks
from harness.reports.remedies import Suggestion, fixes_of, myths_of
from harness.reports.wording import sentence, settings_of, signs_of
from harness.reproduce import gpu_runs
from harness.scenario.cases import FAULT, gpus_of
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.declaration import Scenario
from harness.scenario.devices import REFERENCE, reference_for


def scenario_page(entry: LoadedScenario, lines: Sequence[str], alike: Sequence[Scenario]) -> str:
    """`lines` are its error's, and `alike` print one of them too."""
    scenario = entry.scenario
    others = [f"- [`{one.id}`]({one.id}.md): {prose(one.title)}" for one in alike]
    sources = [f"- {link(source.title, source.url)}" for source in scenario.sources]
    sections = {
        "Why it happens": [prose(scenario.mechanism)],
        "How to confirm it": [prose(scenario.confirm)],
        "Fixes": _remedies(fixes_of(entry)),
        "Advice that does not help": _remedies(myths_of(entry)),
        "How to prove it": _proof(entry),
        "What the scenario does not show": _caveats(entry),
        "Sources": ["\n".join(sources)],
        "Other causes of the same line": ["\n".join(others)],
    }
    blocks = [f"# {prose(scenario.title)}", signs_of(scenario.symptom)]
    blocks += [block(lines)] if lines else []
    if others:
        blocks.append("[Other causes](#other-causes-of-the-same-line) give the same line.")
    for heading, body in sections.items():
        if filled := [*filter(None, body)]:
            blocks += [f"## {heading}", *filled]
    return "\n\n".join([*blocks, _footer(scenario)]) + "\n"


def _remedies(suggestions: Iterable[Suggestion]) -> list[str]:
    return [part for one in suggestions for part in remedy_blocks(one)]


def _proof(entry: LoadedScenario) -> Iterator[str]:
    scenario, workload = entry.scenario, entry.scenario.workload
    gpus = gpus_of(scenario)
    stack = reference_for(scenario.needs, gpus)
    target = "" if stack == REFERENCE else f" --target {stack}"
    commands = {
        f"ddp-harness run {scenario.id}{target}": "the failure, and each piece of advice",
        f"ddp-harness run {scenario.id} --target IMAGE": "the same on your image",
        f"ddp-harness show {scenario.id} --for docker": "the fixes in your platform's syntax",
    }
    width = max(map(len, commands))
    yield block([f"{line:<{width}}  # {what}" for line, what in commands.items()], "sh")
    job = entry.path if workload.command else entry.path.parent / workload.script
    facts = [f"That runs the job in `{job.relative_to(entry.path.parents[2]).as_posix()}`"]
    facts += [f"on [{workload.nodes} nodes](../nodes.md)"] if workload.nodes > 1 else []
    facts += [f"with [{gpus} GPU(s)](../../how-to/gpus.md)"] if gpus else []
    gate = "[the gate](../../explanation/the-gate.md)"
    gated = f" A healthy form of it is part of {gate}." * bool(scenario.production)
    yield f"{' '.join(facts)}.{gated}"
    settings = {
        "The healthy job has": scenario.control,
        "The failure is brought on by": scenario.fault,
    }
    yield "\n".join(
        f"- {label} {prose(words)}."
        for label, conditions in settings.items()
        if (words := settings_of(conditions))
    )
    if code := entry.code_changed_by(FAULT):
        yield block(code, "diff")


def _caveats(entry: LoadedScenario) -> Iterator[str]:
    scenario = entry.scenario
    if mark := gpu_runs.mark(entry):
        yield f"**{prose(sentence(mark[0].upper() + mark[1:]))}**"
    if scenario.stand_in:
        yield f"It is a **stand-in**: {prose(sentence(scenario.stand_in))}"
    yield prose(scenario.caveat)
    if scenario.trigger == "inferred":
        yield "The cause is inferred: no source confirms it."


def _footer(scenario: Scenario) -> str:
    facets = (
        f"[{facet}](../catalogue.md#by-{facet}) `{value}`"
        for facet, value in facets_of(scenario).items()
    )
    return f"This is `{scenario.id}` in [the catalogue](../catalogue.md): {', '.join(facets)}."
