"""Finds scenarios and loads them, with the files that their workloads need."""

import os
import re
import runpy
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.errors import HarnessError, InputError, one_line, unknown
from harness.core.mounts import Mount
from harness.host import paths
from harness.host.copies import read_copies
from harness.scenario.cases import CONTROL, FAULT, Case, conditions_of, remedies
from harness.scenario.conditions import Conditions, edits_of
from harness.scenario.declaration import Scenario
from harness.scenario.edits import changed_lines, edited

DECLARATION = "scenario.py"

_IMPORTS_HARNESS = re.compile(rb"\b(from\s+harness\s+import|import\s+harness)\b")
_STAYS = re.compile(r"\.|__pycache__$")
_WRITTEN_ID = re.compile(rb"""\bid\s*=\s*["']([\w.-]+)["']""")


@dataclass(frozen=True)
class LoadedScenario:
    scenario: Scenario
    path: Path
    # The workload's script and the Python files beside it, by name. Of a command, all files.
    files: Mapping[str, str]
    mounts: tuple[Mount, ...] = ()

    @property
    def script_name(self) -> str:
        return Path(self.scenario.workload.script).name

    def files_under(self, conditions: Conditions) -> Mapping[str, str]:
        if not (edits := edits_of(conditions)):
            return self.files
        return {**self.files, self.script_name: edited(self.files[self.script_name], edits)}

    def code_changed_by(self, case: Case) -> list[str]:
        """Of the fault, against the control; of a fix or a myth, against the fault."""
        before, after = (
            self.files_under(conditions_of(self.scenario, one)).get(self.script_name, "")
            for one in (CONTROL if case == FAULT else FAULT, case)
        )
        return changed_lines(before, after)


def is_declaration(path: Path) -> bool:
    """Reads the file without running it: another project's scenario.py is none of our business."""
    if path.name != DECLARATION or not path.is_file():
        return False
    # Without its NULs UTF-16 is recognised too, and gets Python's error instead of silence.
    return _IMPORTS_HARNESS.search(path.read_bytes().replace(b"\0", b"")) is not None


def load(path: Path) -> list[LoadedScenario]:
    try:
        values = runpy.run_path(str(path)).values()
    except (Exception, SystemExit) as error:
        raise _located(error, path) from None
    members = (member for value in values for member in _members(value))
    scenarios = {id(member): member for member in members if isinstance(member, Scenario)}.values()
    if not scenarios:
        raise InputError(f"{path} declares no scenario", "Assign one: `scenario = Scenario(...)`.")
    return [
        _with_a_command(scenario, path)
        if scenario.workload.command
        else _with_a_script(scenario, path)
        for scenario in scenarios
    ]


def discover(folders: Sequence[Path] = ()) -> list[LoadedScenario]:
    """The built-in scenarios and the user's: from `folders`, or else from ./scenarios.

    A user's scenario replaces a built-in one that has the same id.
    """
    return _with_own(folders)


def named(ids: Sequence[str], folders: Sequence[Path] = ()) -> list[LoadedScenario]:
    """As `select` of `discover`, without loading the built-in scenarios that are not named."""
    entries = _with_own(folders, ids) if ids else []
    is_enough = ids and {entry.scenario.id for entry in entries}.issuperset(ids)
    return select(entries if is_enough else discover(folders), ids)


def _with_own(folders: Sequence[Path], only: Sequence[str] = ()) -> list[LoadedScenario]:
    own: list[Path] = []
    for folder in folders:
        if not (found := _declarations(folder)):
            way_out = f"Give a folder that has a {DECLARATION} in or below it."
            raise InputError(f"there is no scenario in {folder}", way_out)
        own += found
    built = _built_in_declarations()
    ours = [path for path in built if path.parent.name in only or not only]
    is_checkout = Path("scenarios").resolve() == paths.bundled("scenarios").resolve()
    nearby = [] if own or is_checkout else _declarations(Path("scenarios"))
    own = [path for path in own or nearby if path not in built]
    entries = {**_by_id(ours), **_by_id(own)}
    return [entries[name] for name in sorted(entries)]


def places_of(folders: Sequence[Path] | None) -> list[Path]:
    """Where `discover` looks."""
    return [paths.bundled("scenarios"), *(folders or [Path("scenarios")])]


def is_built_in(entry: LoadedScenario) -> bool:
    return entry.path.is_relative_to(paths.bundled("scenarios").resolve())


def built_in() -> list[LoadedScenario]:
    return list(_by_id(_built_in_declarations()).values())


def ids_as_written(folders: Sequence[Path] = ()) -> list[str]:
    """The ids that are spelt out, found without running a declaration: for the Tab key."""
    sources = (path.read_bytes() for place in places_of(folders) for path in _declarations(place))
    return sorted({name.decode() for source in sources for name in _WRITTEN_ID.findall(source)})


def select(entries: Sequence[LoadedScenario], ids: Sequence[str]) -> list[LoadedScenario]:
    by_id = {entry.scenario.id: entry for entry in entries}
    for name in ids:
        if name not in by_id:
            raise unknown("scenario", name, by_id)
    return [by_id[name] for name in dict.fromkeys(ids or by_id)]


def without_myths(entry: LoadedScenario) -> LoadedScenario:
    """For where only the verdict matters, which no myth changes."""
    return replace(entry, scenario=replace(entry.scenario, myths={}))


def _members(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | tuple) else [value]


def _built_in_declarations() -> list[Path]:
    return _declarations(paths.bundled("scenarios"))


def _declarations(folder: Path) -> list[Path]:
    candidates = [folder] if folder.is_file() else sorted(folder.rglob(DECLARATION))
    return [Path(os.path.realpath(path)) for path in candidates if is_declaration(path)]


def _by_id(declarations: Iterable[Path]) -> dict[str, LoadedScenario]:
    entries: dict[str, LoadedScenario] = {}
    for entry in (entry for path in dict.fromkeys(declarations) for entry in load(path)):
        if (first := entries.setdefault(entry.scenario.id, entry)) is not entry:
            cause = f"{first.path} and {entry.path} both declare {entry.scenario.id!r}"
            raise InputError(cause, "Give one of them another id.")
    return entries


def _with_a_command(scenario: Scenario, declaration: Path) -> LoadedScenario:
    """A source that this host lacks is found out when it is run, and stops no other scenario."""
    folder = declaration.parent
    mounts = tuple(
        Mount(target, source and os.path.realpath(folder / os.path.expanduser(source)))
        for target, source in scenario.workload.mounts.items()
    )
    mounted = [Path(mount.source) for mount in mounts if mount.source]
    beside = [path for path in sorted(folder.iterdir()) if not _STAYS.match(path.name)]
    copied = [path for path in beside if path != declaration and path.resolve() not in mounted]
    try:
        return LoadedScenario(scenario, declaration, read_copies(copied), mounts)
    except InputError as error:
        cause = f"{declaration}: {error.cause.replace('--copy', 'a command')}"
        raise InputError(cause, "Keep data out of its folder, or name it in `mounts`.") from None


def _with_a_script(scenario: Scenario, declaration: Path) -> LoadedScenario:
    entry = LoadedScenario(scenario, declaration, _workload_files(scenario, declaration))
    layers = (scenario.control, scenario.fault, *scenario.fixes.values(), *scenario.myths.values())
    # Most have no edit to try, and laying out their cases would slow every command's start.
    edited_cases = (CONTROL, FAULT, *remedies(scenario)) if any(map(edits_of, layers)) else ()
    cases = {str(one): conditions_of(scenario, one) for one in edited_cases}
    if scenario.production:
        cases["production"] = scenario.production.conditions
    for name, conditions in cases.items():
        try:
            entry.files_under(conditions)
        except InputError as error:
            raise InputError(f"{declaration}: in {name} {error.cause}", error.way_out) from None
    return entry


def _workload_files(scenario: Scenario, declaration: Path) -> dict[str, str]:
    script = declaration.parent / scenario.workload.script
    if not script.is_file():
        cause = f"{declaration}: the workload {script} does not exist"
        raise InputError(cause, "Create it, or name another with `workload=Workload('FILE')`.")
    files = {}
    for path in sorted(script.parent.glob("*.py")):
        # Editors leave dangling links and metadata files that end in .py too.
        if path.name != DECLARATION and path.is_file() and not path.name.startswith("."):
            try:
                files[path.name] = path.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:
                raise InputError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None
    return files


def _located(error: BaseException, path: Path) -> InputError:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    place = f"{path}:{line}" if line else str(path)
    if isinstance(error, HarnessError):
        return InputError(f"{place}: {error.cause}", error.way_out)
    cause = f"{place}: {type(error).__name__}: {one_line(getattr(error, 'msg', error))}"
    return InputError(
        cause, "Correct the declaration; docs/reference/scenario-api.md lists its arguments."
    )
