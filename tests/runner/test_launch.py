"""A case can change how its ranks are started."""

from contextlib import closing
from pathlib import Path

import pytest

from harness import Conditions, Crash, Production, Scenario, Workload
from harness.core.errors import InputError
from harness.core.facts import Facts
from harness.host.progress import to_stderr
from harness.reproduce.reproducer import Reproducer
from harness.runner.launchers import Start
from harness.runner.store import Store
from harness.scenario import catalogue
from harness.scenario.cases import PRODUCTION, needs_of
from harness.scenario.conditions import launch_of, overlay
from support import declare

PERMISSIONS = "--allow-run-as-root --oversubscribe"


def scenario(fault, fix=None, launcher="plain"):
    fields = {"symptom": Crash("Boom"), "fixes": {"a": fix or Conditions()}}
    return Scenario(id="a", title="A", workload=Workload(launcher=launcher), fault=fault, **fields)


@pytest.mark.parametrize(
    ("open_mpi", "named", "start"),
    [
        ("3.1.6", {}, f"mpirun {PERMISSIONS} --bind-to none --mca plm isolated -np 2 python"),
        ("5.0.8", {}, f"mpirun {PERMISSIONS} --bind-to none -np 2 python"),
        (None, {"ranks": 3}, "mpirun -np 3 python"),
        ("5.0.8", {"allow_root": False}, "mpirun --oversubscribe --bind-to none -np 2 python"),
        (
            "5.0.8",
            {"oversubscribe": False, "slots": 1},
            "mpirun --allow-run-as-root --host localhost:1 --bind-to none -np 2 python",
        ),
        (None, {"launcher": "plain", "ranks": 1}, "python -m harness.inside.launcher 1"),
        (None, {"launcher": "none"}, "python"),
    ],
)
def test_the_command(open_mpi, named, start):
    versions = {"openmpi": open_mpi} if open_mpi else {}
    facts = Facts(python="python", mpirun="mpirun", features=frozenset(versions), versions=versions)
    launch = launch_of(overlay(Conditions(), Conditions(**named), Conditions(shm="1g")))
    command = Start(workload=Workload(launcher="mpirun"), facts=facts, launch=launch).command([])
    assert " ".join(command) == f"{start} /ddp-harness/workload/workload.py"


def test_the_faults_launcher_is_needed_but_not_in_production():
    declared = scenario(Conditions(launcher="mpirun", slots=1), Conditions(launcher="torchrun"))
    assert needs_of(declared) == ["mpi", "openmpi"]
    assert needs_of(declared, PRODUCTION) == []


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: Conditions(launcher="srun"), "launcher"),
        (lambda: Conditions(ranks=0), "ranks=0"),
        (lambda: Conditions(slots="2"), "slots='2'"),
        (lambda: Conditions(allow_root="no"), "allow_root='no'"),
        (lambda: Conditions(oversubscribe=0), "oversubscribe=0"),
        (lambda: Production(Conditions(ranks=2)), "production's launch"),
        (lambda: Production(Conditions(since={"torch": "2"})), "production's since"),
        (lambda: scenario(Conditions(allow_root=False)), "launcher='plain'"),
        (lambda: scenario(Conditions(), Conditions(slots=2), "torchrun"), "launcher='torchrun'"),
    ],
)
def test_what_is_refused(make, says):
    with pytest.raises(InputError, match=says):
        make()


@pytest.mark.usefixtures("reference")
def test_each_case_starts_and_hears_from_its_own_number_of_ranks(runc):
    folder = declare(
        control="Conditions(shm='20m')",
        fault="Conditions(ranks=3)",
        fixes="{'alone': Conditions(launcher='none', ranks=1)}",
    )
    entries = catalogue.load(folder / "scenario.py")
    store = Store(Path("records/one"))
    with closing(Reproducer("stack:reference", runc.name, entries, store, to_stderr)) as session:
        assert session.judge(entries[0]).verdict == "reproduced"
