"""A user's project of commit 29af005 still works unchanged: see observe.py."""

import json
import os
import sys
from pathlib import Path

import pytest
from observe import IN_CONTAINERS, ON_THE_HOST, PROMISED, User, observe

from support import ROOT, needs

pytestmark = pytest.mark.commands

# In these files times, paths and wordings may change, and need only keep their type.
DOCUMENTS = {
    *("run", "gate", "gate-with-waiver", "size", "compare", "compare-saved", "pytest", "merge"),
    *("list", "triage", "triage-aftermath"),
}
# Even there, these keep their values, with all that lies below them.
SETTLED = {
    *("exit", "format", "id", "case", "verdict", "outcome", "exit_code", "runtime", "device"),
    *("confidence", "basis", "line", "unexplained", "state", "gpu_run", "waivers", "incomplete"),
    *("recommended", "timed_out", "lost", "result", "expected", "tolerance", "ranks"),
    *("shm", "read_only", "deny_syscalls", "denied_syscalls", "proved_on"),
    *("output.log", "stacks.txt", "TEAM", "DDP_HARNESS_QUICK_IMPORT"),
}
# The variables that the harness sets for its own ends are no promise.
PRIVATE = {"env": {"TEAM", "DDP_HARNESS_QUICK_IMPORT"}}


def broken(old, new, exact, path=""):
    """What `new` no longer has of `old`. Keys, and items that have a name, may be added."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in (key for key in old if key in PRIVATE.get(path.rpartition("/")[2], old)):
            if key in new:
                yield from broken(old[key], new[key], exact or key in SETTLED, f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and not exact:
        yield from broken(by_name(old), by_name(new), exact, path)
    elif (old != new) if exact else (old is not None and kind(old) != kind(new)):
        yield f"{path} was {old!r}, and is {new!r}"


def by_name(items):
    """Of those that have no name, the first stands for all."""

    def name(item):
        names = [item.get(key) for key in ("id", "case", "name") if isinstance(item, dict)]
        return f"[{next(filter(None, names), 0)}]"

    return {name(item): item for item in reversed(items)}


def kind(value):
    return float if type(value) is int else type(value)


def check(name):
    old = json.loads((PROMISED / f"{name}.json").read_text())
    new = observe(name, User(ROOT, Path(sys.executable).parent))
    assert list(broken(old, new, exact=name not in DOCUMENTS)) == []


@pytest.mark.parametrize("name", ON_THE_HOST)
def test_on_the_host(name):
    check(name)


@pytest.mark.parametrize("name", IN_CONTAINERS)
def test_in_containers(name, runc, bare):
    # As on the host that recorded them, where every limit was imposed and measured.
    if os.geteuid() != 0:
        pytest.skip("the promises were recorded as root")
    needs(runc, memory="512m", pids=128, cpus=1, hide_yama=True)
    check(name)


def test_every_promise_is_checked():
    assert {path.stem for path in PROMISED.iterdir()} == {*ON_THE_HOST, *IN_CONTAINERS}


OLD = {"runs": [{"case": "fault", "outcome": "symptom", "seconds": 1.5, "peak": None}]}


@pytest.mark.parametrize(
    ("run", "changes"),
    [
        ({"outcome": "symptom", "seconds": 2, "peak": 7, "added": 1}, []),
        ({"outcome": "symptom", "seconds": 2}, ["peak is gone"]),
        ({"outcome": "symptom", "seconds": "2", "peak": 7}, ["seconds was 1.5, and is '2'"]),
        ({"outcome": "clean", "seconds": 2, "peak": 7}, ["outcome was 'symptom', and is 'clean'"]),
    ],
)
def test_an_addition_keeps_a_promise_and_a_loss_breaks_it(run, changes):
    new = {"runs": [{"case": "control"}, {"case": "fault", **run}]}
    assert list(broken(OLD, new, exact=False)) == [f"/runs/[fault]/{text}" for text in changes]
