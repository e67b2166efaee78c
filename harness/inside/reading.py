"""How a job ended, read from what was seen on each of its nodes. It is a pure function.

The harness and an exported reproducer both judge by it, which is why it lives here.
"""

import math
import re
import sys
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Pattern, Sequence, Tuple

# On a longer line, a pattern sees twice this much at a time, which bounds its backtracking.
REACH = 2000
# torch announces a worker's error with "RuntimeError: Caught ...", and gives the real one below.
ERROR_LINE = re.compile(r"(Error|Exception|\berror): (?!Caught )")
MOST_ERRORS = 3
_NOTICE_RULE = "-" * 74
MISSING_EVIDENCE = {
    "oom-kill": "the cgroup counted no OOM kill",
    "memory-full": "the cgroup did not reach its memory limit without an OOM kill",
    "shm-full": "/dev/shm was never seen full",
    "loopback-listener": "nothing was seen listening on a loopback address",
    "unanswered-connection": "no connection was seen to go unanswered",
    "unacknowledged-data": "no connection was seen to send its data again and again",
    "struck-node": "no node was killed, frozen or cut off",
}


class Seen(NamedTuple):
    """Of one node. core/record.py describes the fields."""

    name: str
    ranks: int
    deadline: float
    patience: Optional[float]
    exit_code: Optional[int]
    timed_out: bool
    stuck: Optional[bool]
    stopped: bool
    struck: Optional[str]
    seconds: float
    oom_kills: Optional[int]
    memory_limit_hits: Optional[int]
    shm_was_full: bool
    sockets: Sequence[str]
    # Each has `rank`, `result`, `expected` and `tolerance`.
    reports: Sequence[Any]
    unread_report: Optional[str]
    lines: Sequence[str]
    stack_lines: Sequence[str]


class Sought(NamedTuple):
    """A symptom. `kind` is the name of its class."""

    kind: str
    patterns: Sequence[Pattern[str]]
    evidence: Optional[str]


# The first of the lines to match, earlier patterns taking precedence.
FirstMatch = Callable[[Sequence[Pattern[str]], Sequence[str]], Optional[str]]
# An outcome, and the line or the fact that it rests on.
Reading = Tuple[str, str]


def lead_of(nodes: Sequence[Any]) -> Any:
    """The node whose ending is the job's: the first to fail. One that was struck is never it."""

    def precedence(node: Any) -> Tuple[Any, ...]:
        failed = bool(node.exit_code)
        went_well = (not node.timed_out, not node.oom_kills, node.stopped)
        return (bool(node.struck), not failed, node.seconds if failed else 0, *went_well)

    return min(nodes, key=precedence)


def read(
    nodes: Sequence[Seen], sought: Sought, first_match: FirstMatch, like_control: bool = True
) -> Reading:
    """`like_control` is whether the results are the control's, as those of a noisy run must be."""
    line = shown(nodes, sought, first_match, in_stacks=sought.kind == "Hang")
    kind, (outcome, detail) = _ending(nodes, line, first_match)
    if outcome == "noisy" and sought.kind != "Noise" and any(node.struck for node in nodes):
        return "clean", ""  # a job that recovers has first met the error
    if outcome == "noisy" and not like_control:
        return "wrong-result", f"the result is not the control's: {line}"
    if kind != sought.kind or (sought.patterns and line is None):
        return outcome, detail
    if sought.evidence and not holds(sought.evidence, nodes):
        return outcome, f"{MISSING_EVIDENCE[sought.evidence]}: {detail}"
    return "symptom", line or detail


def shown(
    nodes: Sequence[Seen], sought: Sought, first_match: FirstMatch, in_stacks: bool = False
) -> Optional[str]:
    """The symptom's line. Where there are several nodes, it says whose it is."""
    lead = lead_of(nodes)
    for pattern in sought.patterns:
        for node in sorted(nodes, key=lambda one: one is not lead):
            lines = [*node.lines, *node.stack_lines] if in_stacks else node.lines
            line = first_match([pattern], lines)
            if line is not None:
                return labelled(node.name, line) if nodes[1:] else line
    return None


def labelled(node: str, text: str) -> str:
    return f"[{node}] {text}"


def holds(evidence: str, nodes: Sequence[Seen]) -> bool:
    def found_on(node: Seen) -> bool:
        counted = {
            "oom-kill": node.oom_kills,
            "memory-full": node.memory_limit_hits and not node.oom_kills,
            "shm-full": node.shm_was_full,
            "struck-node": node.struck,
        }
        return bool(counted.get(evidence, evidence in node.sockets))

    return any(map(found_on, nodes))


def results_of(nodes: Sequence[Any]) -> Dict[int, Any]:
    return {one.rank: one.result for node in nodes if not node.struck for one in node.reports}


def matches(result: Any, expected: Any, tolerance: float) -> bool:
    """Nothing matches None (which NaN arrives as) or an empty value: such a check cannot fail."""
    if isinstance(expected, dict) and isinstance(result, dict) and result.keys() == expected.keys():
        result, expected = [result[key] for key in expected], list(expected.values())
    if isinstance(expected, list) and isinstance(result, list):
        same_length = len(result) == len(expected) > 0
        return same_length and all(matches(*pair, tolerance) for pair in zip(result, expected))
    if {type(result), type(expected)} in ({float}, {int, float}):
        finite = max(abs(result), abs(expected)) <= sys.float_info.max
        return finite and math.isclose(result, expected, rel_tol=tolerance, abs_tol=tolerance / 100)
    return expected not in (None, "") and type(result) is type(expected) and result == expected


def error_of(lines: Sequence[str], first_match: FirstMatch) -> Optional[str]:
    """The first line that reads like an error, since later ones are mostly its cascade."""
    last = (text[-2 * REACH :] for text in reversed(lines) if text.strip("-=*"))
    return first_match([ERROR_LINE], lines) or _first_notice(lines) or next(last, None)


def _first_notice(lines: Sequence[str]) -> Optional[str]:
    """Open MPI gives a cause between two rules, and its log then ends in generalities."""
    rules = (index for index, line in enumerate(lines) if line == _NOTICE_RULE)
    start, end = next(rules, 0), next(rules, 0)
    words = " ".join(line[:REACH] for line in lines[start + 1 : min(end, start + 5)]).split()
    return " ".join(words).partition(". ")[0][:300] or None


def _ending(
    nodes: Sequence[Seen], line: Optional[str], first_match: FirstMatch
) -> Tuple[Optional[str], Reading]:
    """Which kind of symptom this ending could be, and what it is otherwise."""
    lead = lead_of(nodes)
    where = f" on {lead.name}" if nodes[1:] else ""
    if lead.timed_out:
        return None if lead.stuck is False else "Hang", ("timeout", _lateness(lead))
    if lead.exit_code is None:
        return None, ("other-failure", "its exit code was lost")
    spared = sorted((one for one in nodes if not one.struck), key=lambda one: one is not lead)
    victim = next((node for node in spared if node.oom_kills), None)
    ending = f"exit {lead.exit_code}{where}"
    if victim:
        ending += f" after {victim.oom_kills} OOM kill(s)"
        ending += "" if victim is lead else f" on {victim.name}"
    if lead.exit_code:
        quoted = line or _errors_of(spared, first_match) or error_of(lead.lines, first_match)
        return "Crash", ("other-failure", f"{ending}: {quoted}" if quoted else ending)
    if victim:
        return None, ("other-failure", ending)
    return _by_results([one for one in nodes if not one.struck], len(spared) < len(nodes), line)


def _errors_of(nodes: List[Seen], first_match: FirstMatch) -> Optional[str]:
    """Each that differs, if the first node's is not all. The first to end may be a bystander."""
    whose: Dict[str, str] = {}
    for node in nodes:
        error = first_match([ERROR_LINE], node.lines)
        if error:
            whose.setdefault(error, node.name)
    if list(whose.values()) == [nodes[0].name]:
        return None
    return "; ".join([labelled(name, error) for error, name in whose.items()][:MOST_ERRORS])


def _by_results(
    nodes: List[Seen], some_were_struck: bool, line: Optional[str]
) -> Tuple[Optional[str], Reading]:
    reports = [report for node in nodes for report in node.reports]
    reported, ranks = sorted(report.rank for report in reports), sum(node.ranks for node in nodes)
    # Survivors keep their numbers under one launcher, and are given new ones under another.
    wanted = sorted(set(reported)) if some_were_struck else list(range(ranks))
    lack = next((node.unread_report for node in nodes if node.unread_report), None)
    if not lack and (reported != wanted or len(reported) != ranks):
        lack = f"of {ranks} rank(s) these reported: {reported}"
    for node in nodes:
        if not lack and len(node.reports) != node.ranks:
            lack = f"{len(node.reports)} rank(s) reported on {node.name}, which has {node.ranks}"
    if lack:
        return None, ("wrong-result", f"exit 0, but {lack}")
    for one in reports:
        if not matches(one.result, one.expected, abs(one.tolerance)):
            # JSON has no numbers but finite ones, so the others arrive as None.
            result = re.sub(r"\bNone\b", "nan, inf or None", f"{one.result!s:.80}", count=1)
            words = f"rank {one.rank} computed {result}, not {one.expected!s:.80}"
            return "WrongResult", ("wrong-result", words)
    return None, ("clean", "") if line is None else ("noisy", line)


def _lateness(node: Seen) -> str:
    if node.stuck:
        return f"stood still for {node.patience:g} s"
    return f"still running after {node.deadline:g} s"
