"""The files of a reproducer."""

import ast
import json
import shlex
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.core.errors import InputError, one_line
from harness.core.spec import CLUSTER_SETTINGS
from harness.export.docker_run import CHECK, docker_run, lifetime, limits_of
from harness.export.image import ExportedImage
from harness.host import paths
from harness.reports.printable import printable_line
from harness.reports.wording import error_lines, settings_of, signs_of
from harness.runtimes.seccomp import syscall_filter
from harness.scenario import conditions as declared
from harness.scenario.cases import CONTROL, FAULT, Case, gpus_of, remedies
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.declaration import Scenario
from harness.scenario.devices import Placement
from harness.scenario.symptom import evidence_of, patterns_of

SCRIPT = "run.sh"
_INSIDE = "harness.inside"


@dataclass(frozen=True)
class _Step:
    case: Case
    settings: str
    # Empty where the image lacks the case's launcher.
    lines: list[str]
    needs_peak: bool

    @property
    def name(self) -> str:
        return _name(self.case)


def _name(case: Case) -> str:
    """With no brackets, which a shell would expand."""
    return "-".join(filter(None, (case.kind, case.name)))


def reproducer(entry: LoadedScenario, image: ExportedImage) -> dict[str, str]:
    """Each file's text, by its path in the folder."""
    scenario = entry.scenario
    filters: dict[str, str] = {}
    fixes = [case for case in remedies(scenario) if case.kind == "fix"]
    steps = [_step(scenario, case, image, filters) for case in (CONTROL, FAULT, *fixes)]
    symptom = {
        "kind": type(scenario.symptom).__name__,
        "patterns": [pattern.pattern for pattern in patterns_of(scenario.symptom)],
        "evidence": evidence_of(scenario.symptom),
        "unset": CLUSTER_SETTINGS,
    }
    helpers = _helpers(entry)
    for name in helpers.keys() & entry.files.keys():
        raise InputError(f"a reproducer has a {name} of its own", "Rename the workload's.")
    return {
        **helpers,
        **entry.files,
        **{name: text for text, name in filters.items()},
        "symptom.json": json.dumps(symptom, indent=2) + "\n",
        **_pages(scenario, image, steps),
    }


def _step(scenario: Scenario, case: Case, image: ExportedImage, filters: dict[str, str]) -> _Step:
    """Every case names a filter, so that its ending does not depend on the engine's age."""
    conditions = Placement(scenario, "cpu").conditions(case)
    rules = json.dumps(syscall_filter(limits_of(conditions)), indent=1) + "\n"
    name = "seccomp.json" if case == CONTROL else f"seccomp-{_name(case)}.json"
    file = filters.setdefault(rules, name)
    own = {CONTROL: scenario.control, FAULT: scenario.fault}.get(case) or scenario.fixes[case.name]
    lacking = image.facts.lacking(declared.launch_of(conditions).needs(scenario.workload.launcher))
    lines = [] if lacking else docker_run(scenario.workload, conditions, image.facts, file)
    # `docker run` has no option that hides Yama. The README says what follows from that.
    settings = settings_of(own, without=["hide_yama"])
    if lacking:
        settings = f"left out, as the image lacks {', '.join(lacking)}"
    return _Step(case, settings, lines, declared.is_relative(conditions))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("harness.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(quote=lambda text: shlex.quote(str(text)), line=printable_line)
    return templates


def _pages(scenario: Scenario, image: ExportedImage, steps: list[_Step]) -> dict[str, str]:
    faulty = limits_of(declared.overlay(scenario.control, scenario.fault))
    values = {
        "scenario": scenario,
        "image": image,
        "steps": steps,
        "lifetime": lifetime(scenario.workload),
        "needs_peak": any(step.needs_peak for step in steps),
        "signs": signs_of(scenario.symptom),
        "error_lines": error_lines(scenario.symptom),
        "for_open_mpi_4": any("plm isolated" in line for step in steps for line in step.lines),
        "faulty": faulty,
        "gpus": gpus_of(scenario),
    }
    return {
        name: _templates().get_template(f"{name}.jinja").render(values)
        for name in (SCRIPT, "README.md")
    }


def _helpers(entry: LoadedScenario) -> dict[str, str]:
    """The modules that the workload imports, those that start and check it, and theirs in turn."""
    folder = paths.PACKAGE / "inside"
    sources = {path.stem: path.read_text() for path in folder.glob("*.py")}
    wanted = {"__init__", "check", "launcher", "sitecustomize"}
    for name, text in entry.files.items():
        try:
            wanted |= _imports(text) & sources.keys()
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{name} is not Python: {one_line(error)}", "Correct it.") from None
    while more := {one for name in wanted for one in _imports(sources[name])} - wanted:
        wanted |= more
    return {
        CHECK: sources["check"],
        "sitecustomize.py": sources["sitecustomize"],
        "harness/__init__.py": "",
        **{f"harness/inside/{name}.py": sources[name] for name in sorted(wanted - {"check"})},
    }


@cache
def _imports(source: str) -> frozenset[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [parent + alias.name for alias in node.names]
    return frozenset(name.split(".")[2] for name in names if name.startswith(f"{_INSIDE}."))
