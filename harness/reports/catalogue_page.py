"""Writes the catalogue's index and pages, from the built-in declarations. `make docs` runs it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.core.log import first_match
from harness.reports.facets import FACETS, facets_of
from harness.reports.markdown import as_code
from harness.reports.page_markup import cell
from harness.reports.sample_lines import sample_lines
from harness.reports.scenario_page import scenario_page
from harness.reports.wording import error_lines
from harness.scenario import catalogue
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.declaration import Scenario
from harness.scenario.symptom import patterns_of

_FOLDER = "catalogue"
_GENERATED = "<!-- Generated from scenarios/ by `make docs`. -->\n"
_INTRODUCTION = """\
# The catalogue

Each of these {count} failures has a page with its error, its cause and its fixes.
Find yours by [layer](#by-layer), [symptom](#by-symptom), [launcher](#by-launcher) or
[error line](#by-error-line), or give your log to [`triage`](../how-to/triage-a-log.md).

```sh
ddp-harness list --symptom hang --layer network
ddp-harness run ID --target IMAGE   # reproduces it, and proves its fixes
pytest scenarios/ -m "symptom_hang and layer_network"
```

Each is a *scenario*: a small job that fails in the same way, in a real container. One marked
*stand-in* replaces a trigger that no container can have, such as an InfiniBand card.
Read [what the scenarios do and do not show](../explanation/fidelity.md)."""


def pages(entries: Sequence[LoadedScenario], docs: Path) -> dict[Path, str]:
    """Each page's text, by its path below `docs`."""
    entries = sorted(entries, key=lambda entry: entry.scenario.id)
    scenarios, folder = [entry.scenario for entry in entries], docs / _FOLDER
    lines = {entry.scenario.id: sample_lines(entry) for entry in entries}
    prints = {
        (one.id, name)
        for one in scenarios
        for name in lines
        if name != one.id and first_match(patterns_of(one.symptom), lines[name].known)
    }
    texts = {docs / f"{_FOLDER}.md": _index(scenarios)}
    for entry in entries:
        name = entry.scenario.id
        alike = [one for one in scenarios if {(one.id, name), (name, one.id)} & prints]
        texts[folder / f"{name}.md"] = scenario_page(entry, lines[name].shown, alike)
    return {path: _GENERATED + text for path, text in texts.items()}


def stale(wanted: Mapping[Path, str], docs: Path) -> list[Path]:
    """Those that are missing or differ, and generated ones whose scenario is gone."""
    there = {
        path: path.read_text("utf-8")
        for path in (*wanted, *(docs / _FOLDER).glob("*.md"))
        if path.exists()
    }
    generated = {path for path, text in there.items() if text.startswith(_GENERATED)}
    return sorted(path for path in {*wanted, *generated} if wanted.get(path) != there.get(path))


def write(entries: Sequence[LoadedScenario], docs: Path) -> None:
    wanted = pages(entries, docs)
    (docs / _FOLDER).mkdir(parents=True, exist_ok=True)
    for path in stale(wanted, docs):
        if path in wanted:
            path.write_text(wanted[path], "utf-8")
        else:
            path.unlink()


def _index(scenarios: Sequence[Scenario]) -> str:
    blocks = [_INTRODUCTION.format(count=len(scenarios)), "## By layer"]
    for layer, meaning, members in _groups(scenarios, "layer"):
        rows = ["| Id | Failure | Symptom | Launcher |", "|---|---|---|---|", *map(_row, members)]
        blocks += [f"### {layer}", f"{meaning}.", "\n".join(rows)]
    for facet in ("symptom", "launcher"):
        blocks.append(f"## By {facet}")
        for value, meaning, members in _groups(scenarios, facet):
            blocks += [f"### {value}", f"{meaning}: {', '.join(map(_link, members))}."]
    legend = "`N` stands for a number, and `...` for any text. A hang's line may be one of a stack."
    blocks += ["## By error line", legend, "\n".join(_by_line(scenarios))]
    return "\n\n".join(blocks) + "\n"


def _groups(scenarios: Sequence[Scenario], facet: str) -> Iterator[tuple[str, str, list[Scenario]]]:
    for value, meaning in FACETS[facet].items():
        if members := [one for one in scenarios if facets_of(one)[facet] == value]:
            yield value, meaning, members


def _row(scenario: Scenario) -> str:
    facets = facets_of(scenario)
    title = cell(scenario.title) + (" (stand-in)" if scenario.stand_in else "")
    return f"| {_link(scenario)} | {title} | {facets['symptom']} | {facets['launcher']} |"


def _by_line(scenarios: Sequence[Scenario]) -> Iterator[str]:
    printers: dict[str, list[Scenario]] = {}
    for scenario in scenarios:
        for line in error_lines(scenario.symptom):
            printers.setdefault(line, []).append(scenario)
    for line in sorted(printers, key=str.lower):
        yield f"- {as_code(line)}: {', '.join(map(_link, printers[line]))}"


def _link(scenario: Scenario) -> str:
    return f"[`{scenario.id}`]({_FOLDER}/{scenario.id}.md)"


if __name__ == "__main__":
    write(catalogue.built_in(), Path(sys.argv[1]).resolve())
