"""A scenario's fixes and myths in the terms of the reader's own job, wherever they are shown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.spec import is_cluster_setting
from harness.inside import layout
from harness.inside.secrecy import shown_value
from harness.reports.wording import settings_of
from harness.scenario import conditions as declared
from harness.scenario.cases import FAULT, Case, conditions_of
from harness.scenario.catalogue import LoadedScenario
from harness.scenario.conditions import Conditions
from harness.scenario.remedies import advice_of, failure_of, origin_of, warnings_of

ENDS_IN_ERROR = "The job then ends with an error, which is what this fix is for."
_CALLS_THE_HARNESS = re.compile(r"\+.*\bjob\.(rank|world_size|device|backend)\(")
_OF_THE_JOB = "`job` gives the rank, the number of ranks, the device or the backend: use your own."


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """A fix or a myth. Only `advice` is never empty. Its fields are keys of `list --json`."""

    name: str
    advice: str
    # What can be copied into another job as it stands: NAME=VALUE, and capabilities.
    variables: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    # The lines of the script that differ from the fault's, each marked - or +, in their context.
    code: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    ends_in_error: bool = False
    given_at: str = ""

    @property
    def settings(self) -> list[str]:
        """Those that the advice has not spelt out already."""
        words = _unquoted(self.advice)
        return [
            *(one for one in self.variables if one not in words),
            *(f"the capability {one}" for one in self.capabilities if one not in words),
        ]

    @property
    def remarks(self) -> list[str]:
        """Sentences to follow the settings and the code."""
        return [
            *([ENDS_IN_ERROR] if self.ends_in_error else []),
            *([_OF_THE_JOB] if any(map(_CALLS_THE_HARNESS.match, self.code)) else []),
            *self.notes,
            *(f"Warning: {warning}" for warning in self.warnings),
        ]


def fixes_of(entry: LoadedScenario) -> list[Suggestion]:
    return [suggestion(entry, Case("fix", name)) for name in entry.scenario.fixes]


def myths_of(entry: LoadedScenario) -> list[Suggestion]:
    return [suggestion(entry, Case("myth", name)) for name in entry.scenario.myths]


def suggestion(entry: LoadedScenario, case: Case) -> Suggestion:
    scenario, is_fix = entry.scenario, case.kind == "fix"
    remedy = (scenario.fixes if is_fix else scenario.myths)[case.name]
    return Suggestion(
        name=case.name,
        advice=advice_of(remedy) or _spelt_out(remedy),
        variables=tuple(f"{name}={value}" for name, value in variables_of(remedy).items()),
        capabilities=declared.required_limits(remedy).cap_add or (),
        code=tuple(entry.code_changed_by(case)),
        notes=tuple(_notes(remedy, conditions_of(scenario, FAULT)) if is_fix else ()),
        warnings=tuple(warnings_of(remedy) if is_fix else ()),
        ends_in_error=failure_of(remedy) is not None,
        given_at=origin_of(remedy),
    )


def text_lines(one: Suggestion) -> list[str]:
    """For a terminal: `NAME: advice`, and the rest indented below it."""
    rest = [
        *(f"Set: {setting}" for setting in one.settings),
        *(f"  {line}" for line in one.code),
        *one.remarks,
        *([f"Given at {one.given_at}"] if one.given_at else []),
    ]
    return [f"{one.name}: {one.advice}", *(f"  {line}" for line in rest)]


def variables_of(remedy: Conditions) -> dict[str, str]:
    """Less those that mean something only in the harness's containers."""
    return {
        name: shown_value(name, value)
        for name, value in declared.environment(remedy).items()
        if not name.startswith("DDP_HARNESS_") and layout.WORKLOAD_FOLDER not in value
    }


def _spelt_out(remedy: Conditions) -> str:
    """Bare conditions have no sentence. The workload's flags are the last resort."""
    whole, portable = settings_of(remedy), settings_of(remedy, without=["args"])
    if portable and portable != whole and not declared.edits_of(remedy):
        return f"{portable}; a change to the training code"
    return portable or whole or "no change"


def _notes(fix: Conditions, fault: Conditions) -> Iterator[str]:
    limits, faulty = declared.required_limits(fix), declared.required_limits(fault)
    sized = {
        "shm": limits.shm not in (None, faulty.shm),
        "memory": declared.is_relative(fix) or limits.memory not in (None, faulty.memory),
    }
    for name in filter(sized.get, sized):
        yield f"Measure what yours needs: `ddp-harness size {name} --target IMAGE --command CMD`."
    if limits.pids not in (None, faulty.pids):
        yield "What your job uses is in its cgroup's `pids.current`, which counts threads too."
    if (limits.ulimits or {}).items() - (faulty.ulimits or {}).items():
        yield "`cat /proc/PID/limits` shows what a rank of yours has now."
    if examples := [*_examples(fix)]:
        yield f"What is set for {' and '.join(examples)} suits this scenario's job. Use your own."
    if advice_of(fix):
        for library, version in declared.least_versions(fix).items():
            yield f"It needs {library} {version} or later."


def _examples(fix: Conditions) -> Iterator[str]:
    """The variables that the advice names without their value, or that depend on the cluster."""
    words = _unquoted(advice_of(fix))
    for name, value in variables_of(fix).items():
        if f"{name}={value}" not in words and (name in words or is_cluster_setting(name)):
            yield name


def _unquoted(advice: str) -> str:
    return advice.replace('"', "").replace("'", "")
