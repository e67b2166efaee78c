"""The files of a reproducer."""

import ast
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.core.errors import InputError, one_line
from harness.core.spec import NodeSpec, Spec
from harness.export.docker_run import CHECK, Command, ExportedNode, docker_runs, lifetime
from harness.export.image import ExportedImage
from harness.export.readme import readme
from harness.host import paths
from harness.inside import layout
from harness.inside.secrecy import is_secret
from harness.reports.printable import printable_line
from harness.reports.wording import error_lines, settings_of, signs_of
from harness.runner.execute import GRACE_SECONDS, role_of
from harness.runner.payload import supervisors_plan
from harness.runner.plan import Site, by_name, plan
from harness.runtimes.seccomp import syscall_filter
from harness.scenario import conditions as declared
from harness.scenario.cases import CONTROL, FAULT, Case, abort_of, conditions_of, gpus_of, remedies
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.declaration import Scenario
from harness.scenario.devices import Placement
from harness.scenario.symptom import sought_of

SCRIPT = "run.sh"
_INSIDE = "harness.inside"


@dataclass(frozen=True)
class _Step:
    case: Case
    settings: str
    # Both are empty for a case that is left out.
    nodes: Sequence[NodeSpec] = ()
    commands: Sequence[Command] = ()
    needs_peak: bool = False
    # The script as this case has edited it, by its path.
    edited: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return _name(self.case)


def _name(case: Case) -> str:
    """With no brackets, which a shell would expand."""
    return "-".join(filter(None, (case.kind, case.name)))


def reproducer(
    entry: LoadedScenario, image: ExportedImage, others: Mapping[str, ExportedImage] | None = None
) -> dict[str, str]:
    """Each file's text, by its path in the folder. `others` are for the targets of single nodes."""
    scenario, others = entry.scenario, others or {}
    if scenario.workload.command:
        cause = f"{scenario.id} runs a command of your own, which a reproducer cannot watch"
        raise InputError(cause, "Share its folder, and have it run with `ddp-harness run`.")
    filters: dict[str, str] = {}
    steps = [_step(entry, case, image, others, filters) for case in _cases(scenario)]
    sought = sought_of(scenario.symptom)
    cases = {
        "symptom": {**sought._asdict(), "patterns": [one.pattern for one in sought.patterns]},
        "cases": {step.name: _plans(step.nodes) for step in steps if step.nodes},
    }
    helpers = _helpers(entry, steps)
    for name in helpers.keys() & entry.files.keys():
        raise InputError(f"a reproducer has a {name} of its own", "Rename the workload's.")
    return {
        **helpers,
        **entry.files,
        **{path: text for step in steps for path, text in step.edited.items()},
        **{name: text for text, name in filters.items()},
        "cases.json": json.dumps(cases, indent=1) + "\n",
        **_pages(scenario, image, others, steps),
    }


def targets_of_nodes(entry: LoadedScenario) -> list[str]:
    """Those that the exported cases name for single nodes."""
    cases = (conditions_of(entry.scenario, case) for case in _cases(entry.scenario))
    own = (one for case in cases for one in declared.single_nodes(case).values())
    return sorted(set(filter(None, map(declared.target_of, own))))


def _cases(scenario: Scenario) -> list[Case]:
    return [CONTROL, FAULT, *(case for case in remedies(scenario) if case.kind == "fix")]


def _step(
    entry: LoadedScenario,
    case: Case,
    image: ExportedImage,
    others: Mapping[str, ExportedImage],
    filters: dict[str, str],
) -> _Step:
    """Every case names a filter, so that its ending does not depend on the engine's age."""
    scenario = entry.scenario
    conditions = Placement(scenario, "cpu").conditions(case)
    needs = declared.launch_of(conditions).needs(scenario.workload.launcher)
    if lacking := image.facts.lacking(needs):
        return _Step(case, f"left out, as the image lacks {', '.join(lacking)}")
    if abort_of(scenario, case):
        return _Step(case, "left out, as it is meant to end the job with an error")
    sites = {name: _site(other) for name, other in others.items()}
    spec = plan(entry, conditions, _site(image), other_sites=sites)
    edited = {}
    if declared.edits_of(conditions):
        name = entry.script_name
        edited = {f"{_name(case)}/{name}": spec.nodes[0].files[name]}
        spec = Spec(tuple(_with_script(node, name, *edited) for node in spec.nodes))
    nodes = []
    for node, own in zip(spec.nodes, declared.per_node(conditions, len(spec.nodes)), strict=True):
        rules = json.dumps(syscall_filter(node.limits), indent=1) + "\n"
        suffix = f"-{_name(case)}" + (f"-{node.name}" if node.network else "") if filters else ""
        file = filters.setdefault(rules, f"seccomp{suffix}.json")
        word = shlex.quote(node.target) if declared.target_of(own) else '"$IMAGE"'
        nodes.append(ExportedNode(node, word, file, declared.memory_offset(own)))
    own = {CONTROL: scenario.control, FAULT: scenario.fault}.get(case) or scenario.fixes[case.name]
    # `docker run` has no option that hides Yama. The README says what follows from that.
    settings = settings_of(own, without=["hide_yama"])
    commands = docker_runs(_name(case), nodes)
    return _Step(case, settings, spec.nodes, commands, declared.is_relative(conditions), edited)


def _with_script(node: NodeSpec, name: str, path: str) -> NodeSpec:
    old, new = (f"{layout.WORKLOAD_FOLDER}/{one}" for one in (name, path))
    return replace(node, command=tuple(word.replace(old, new) for word in node.command))


def _site(image: ExportedImage) -> Site:
    """Its programs go by name, so that the script serves an image that has them elsewhere."""
    return Site(target=image.reference, runtime="docker", facts=by_name(image.facts))


def _plans(nodes: Sequence[NodeSpec]) -> list[dict[str, Any]]:
    """The command and the variables' values are in the script, where they can be changed."""
    spec = Spec(tuple(nodes))
    return [
        {"name": node.name, "role": role_of(node), **supervisors_plan(node, spec, GRACE_SECONDS)}
        | {"command": [], "env": [*node.env]}
        for node in nodes
    ]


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


def _pages(
    scenario: Scenario,
    image: ExportedImage,
    others: Mapping[str, ExportedImage],
    steps: list[_Step],
) -> dict[str, str]:
    faulty = declared.required_limits(declared.overlay(scenario.control, scenario.fault))
    variables = (one for step in steps for node in step.nodes for one in node.env.items())
    values = {
        "scenario": scenario,
        "image": image,
        "others": others.values(),
        "nodes": [node.name for node in steps[0].nodes] if scenario.workload.nodes > 1 else [],
        "steps": steps,
        "lifetime": lifetime(scenario.workload.deadline),
        "needs_peak": any(step.needs_peak for step in steps),
        "signs": signs_of(scenario.symptom),
        "error_lines": error_lines(scenario.symptom),
        "for_open_mpi_4": any("isolated" in node.command for step in steps for node in step.nodes),
        "faulty": faulty,
        "gpus": gpus_of(scenario),
        "secrets": sorted({name for name, value in variables if is_secret(name, value)}),
    }
    script = _templates().get_template(f"{SCRIPT}.jinja").render(values)
    return {SCRIPT: script, "README.md": readme(values)}


def _helpers(entry: LoadedScenario, steps: Sequence[_Step]) -> dict[str, str]:
    """The modules that the workload imports, those that start and check it, and theirs in turn."""
    folder = paths.PACKAGE / "inside"
    sources = {path.stem: path.read_text() for path in folder.glob("*.py")}
    wanted = {"__init__", "check", "launcher", "sitecustomize"}
    shell = {}
    if entry.scenario.workload.nodes > 1:
        wanted.add("remote_shell")
        shell = {"harness/inside/remote_shell.sh": (folder / "remote_shell.sh").read_text()}
    for name, text in chain(entry.files.items(), *(step.edited.items() for step in steps)):
        try:
            wanted |= _imports(text) & sources.keys()
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{name} is not Python: {one_line(error)}", "Correct it.") from None
    while more := {one for name in wanted for one in _imports(sources[name])} & {*sources} - wanted:
        wanted |= more
    return {
        CHECK: sources["check"],
        "sitecustomize.py": sources["sitecustomize"],
        "harness/__init__.py": "",
        **shell,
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
