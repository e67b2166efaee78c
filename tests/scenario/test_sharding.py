import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.errors import InputError
from harness.scenario import catalogue
from harness.scenario.sharding import Shard, corrected, cost_of, parse_shard


def shares(costs, count):
    return [Shard(index, count).share(costs) for index in range(1, count + 1)]


@given(st.dictionaries(st.text(max_size=3), st.integers(1, 500)), st.integers(1, 9))
def test_each_piece_is_in_one_shard_and_no_move_would_even_them_out(costs, count):
    split = shares(costs, count)
    assert sorted(key for share in split for key in share) == sorted(costs)
    assert shares(dict(reversed(costs.items())), count) == split
    loads = [sum(costs[key] for key in share) for share in split]
    for share, load in zip(split, loads, strict=True):
        assert not share or load - min(costs[key] for key in share) <= min(loads)


def test_a_guess_follows_the_declaration():
    costs = {entry.scenario.id: cost_of(entry.scenario) for entry in catalogue.built_in()}
    assert costs["shm-dataloader"] > 2 * costs["cma-vader"]


def test_what_was_not_measured_is_scaled_as_the_rest_was():
    guesses = {"ran": 10, "skipped": 50, "new": 20}
    measured = {"ran": 30, "skipped": 0, "not selected": 999}
    assert corrected(guesses, measured) == {"ran": 30, "skipped": 1, "new": 60}
    assert corrected(guesses, {}) == guesses


@pytest.mark.parametrize("text", ["", "2", "0/2", "3/2", "1/0", "-1/2", "1/2/3", "1/1001", "²/3"])
def test_a_wrong_shard_is_refused(text):
    with pytest.raises(InputError, match="I from 1 to N"):
        parse_shard(text)
