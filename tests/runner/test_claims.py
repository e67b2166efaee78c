import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.limits import Limits
from harness.core.sizes import GIB
from harness.core.spec import NodeSpec, Spec
from harness.runner.claims import RANKS_A_CORE, Claim, Room, claim_of, fits


def spec(ranks=2, **limits):
    caps = () if "memory" in limits else ("memory",)
    limits = Limits(**{"memory": 8 * GIB, **limits})
    fields = {"target": "t", "runtime": "runc", "command": ("x",), "deadline": 1}
    return Spec((NodeSpec(limits=limits, safety_caps=caps, ranks=ranks, **fields),))


@pytest.mark.parametrize(
    ("run", "control_peak", "claim"),
    [
        (spec(), None, Claim(3 * GIB, 2)),
        (spec(), GIB, Claim(2 * GIB, 2)),
        (spec(memory=5 * GIB), GIB, Claim(5 * GIB, 2)),
        (spec(gpus=1), GIB, Claim(2 * GIB, 2, alone=True)),
        (spec(ulimits={"nproc": (9, 9)}), GIB, Claim(2 * GIB, 2, alone=True)),
        (spec(ulimits={"nofile": (9, 9)}), GIB, Claim(2 * GIB, 2)),
        (Spec(spec().nodes + spec(memory=GIB).nodes), None, Claim(4 * GIB, 4)),
        (spec(ranks=0), None, Claim(0, 0, alone=True)),
    ],
)
def test_what_a_run_claims(run, control_peak, claim):
    assert claim_of(run, control_peak) == claim


claims = st.builds(Claim, st.integers(0, 20), st.integers(1, 8), st.booleans())
rooms = st.builds(Room, st.integers(1, 80), st.integers(1, 8), st.integers(1, 8))


@given(st.lists(claims, min_size=1), rooms)
def test_the_first_always_starts_and_company_never_overfills_the_host(waiting, room):
    running = []
    for claim in waiting:
        if fits(claim, running, room):
            running.append(claim)
    assert running[0] is waiting[0]
    if len(running) > 1:
        assert len(running) <= room.jobs
        assert 2 * sum(claim.memory for claim in running) <= room.memory
        assert sum(claim.ranks for claim in running) <= RANKS_A_CORE * room.cpus
        assert not any(claim.alone for claim in running)


def test_two_small_runs_share_two_cores():
    assert fits(Claim(GIB, 3), [Claim(GIB, 3)], Room(7 * GIB, 2, jobs=8))
