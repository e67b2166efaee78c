"""What --only chooses, among the scenarios that gate and the checks of the image."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.checks.observation import CHECKS, check_of
from harness.core.errors import InputError, unknown
from harness.results.document import COMMAND_ID
from harness.scenario.catalogue import LoadedScenario


class Selection(NamedTuple):
    scenarios: list[LoadedScenario]
    checks: list[str]
    left_out: list[str]


def selected(
    known: Sequence[LoadedScenario], only: Sequence[str], has_command: bool = False
) -> Selection:
    """A user's scenario keeps its id, though a check has the same. A command is always run."""
    ids = {entry.scenario.id for entry in known}
    gating = {entry.scenario.id: entry for entry in known if entry.scenario.production}
    if not only:
        return Selection([*gating.values()], [*CHECKS], [])
    checks = []
    for name in (name for name in only if name not in gating):
        if name == COMMAND_ID and name not in ids:
            if not has_command:
                raise InputError("--only command has none to run", "Give --job or --command CMD.")
            continue
        if name in ids:
            cause = f"{name} has no production case, and so does not gate"
            raise InputError(cause, f"Choose from {', '.join(gating)}.")
        if not (check := check_of(name)):
            raise unknown("scenario or check", name, [*ids, *CHECKS])
        checks.append(check)
    scenarios = [gating[name] for name in dict.fromkeys(only) if name in gating]
    return Selection(scenarios, checks, left_out(known, [*only, *checks]))


def left_out(known: Sequence[LoadedScenario], chosen: Sequence[str]) -> list[str]:
    """The entrypoint is tried whatever is chosen."""
    gating = (entry.scenario.id for entry in known if entry.scenario.production)
    tried = {*chosen, "entrypoint"}
    return [name for name in (*gating, *CHECKS) if name not in tried]
