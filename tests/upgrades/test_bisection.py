"""The search, on made-up histories: o is an old release, n a new one, and ? says nothing."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.errors import InputError
from harness.reports.bisection import describe
from harness.results.result import Verdict
from harness.upgrades.bisection import Bisection, Move, TriedRelease, moves, search, span

RELEASES = ["1.1", "1.1.1", "1.9.0", "1.10.0", "1.14.1", "1.18.0", "1.18.1"]


def searched(history):
    """The boundary as positions, and the positions tried."""
    tried = []

    def is_old(release):
        tried.append(int(release))
        return {"o": True, "n": False, "?": None}[history[int(release)]]

    last_old, first_new, undecided = search([str(i) for i in range(len(history))], is_old)
    return int(last_old), int(first_new), list(map(int, undecided)), tried


@given(st.text("on?", max_size=40))
def test_the_answer_is_an_old_and_a_new_release_with_only_skipped_ones_between(inner):
    history = f"o{inner}n"
    last_old, first_new, undecided, tried = searched(history)
    assert history[last_old : first_new + 1] == f"o{'?' * len(undecided)}n"
    assert set(undecided) <= set(tried)
    assert len(set(tried)) == len(tried)
    assert not {0, len(history) - 1} & set(tried)


@given(st.integers(1, 200), st.integers(1, 200))
def test_with_nothing_to_skip_the_tries_are_logarithmic(old, new):
    last_old, first_new, _, tried = searched("o" * old + "n" * new)
    assert (last_old, first_new) == (old - 1, old)
    assert len(tried) <= math.ceil(math.log2(old + new - 1))


def test_a_run_of_broken_releases_away_from_the_change_is_not_walked_through():
    last_old, _, undecided, tried = searched("o" * 5 + "n" * 15 + "?" * 20 + "n" * 20)
    assert (last_old, undecided) == (4, [])
    assert len(tried) <= 8


@pytest.mark.parametrize(
    ("start", "end", "first", "last"),
    [
        ("1.1", "1.10.0", "1.1", "1.10.0"),
        ("1.14", "1.18", "1.14.1", "1.18.1"),
        ("1.18", "1.18.*", "1.18.0", "1.18.1"),
    ],
)
def test_a_short_version_takes_in_all_of_its_releases(start, end, first, last):
    found = span("ucx", RELEASES, start, end)
    assert found == RELEASES[RELEASES.index(first) : RELEASES.index(last) + 1]


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("1.10", "1.9", "--from 1.10 is newer than --to 1.9"),
        ("1.14", "1.14.1", "both ucx 1.14.1"),
        ("1.1", "1.15", "no release '1.15' of ucx. Choose from 1.1, 1.1.1"),
        ("", "1.18", "no release ''"),
    ],
)
def test_ends_that_span_nothing_are_refused(start, end, message):
    with pytest.raises(InputError, match=message):
        span("ucx", RELEASES, start, end)


def test_a_move_is_a_version_a_build_an_arrival_or_a_departure():
    old = {"same": ["1", "a"], "built": ["1", "a"], "newer": ["1", "a"], "gone": ["1", "a"]}
    new = {"same": ["1", "a"], "built": ["1", "b"], "newer": ["2", "b"], "added": ["3", "c"]}
    assert moves(old, new) == (
        Move("added", None, "3"),
        Move("built", "1 a", "1 b"),
        Move("gone", "1", None),
        Move("newer", "1", "2"),
    )


def test_the_report_says_all_that_weakens_the_answer():
    verdicts = {
        "1": Verdict.REPRODUCED,
        "5": Verdict.NOT_REPRODUCED,
        "3": Verdict.BROKEN,
        "2": None,
        "4": Verdict.MITIGATED,
    }
    tried = [TriedRelease(version=v, target=v, verdict=verdicts[v], reason="why") for v in verdicts]
    answer = {"last_old": "1", "first_new": "4", "undecided": ("2", "3")}
    moved = (Move("python", "3.9", "3.12"),)
    text = describe(
        Bisection(id="s", package="p", target="t", reason="", moved=moved, tried=tried, **answer),
        ["--scenarios", "my own"],
    )
    for expected in (
        "p 2 does not solve",
        "p 3 is broken: why",
        "This is a range: the change may lie at 2, 3",
        "may be the cause: python 3.9 -> 3.12",
        "changes again: bisect --from 4 --to 5",
        "again: ddp-harness run s --target 4 --scenarios 'my own'",
    ):
        assert expected in text
