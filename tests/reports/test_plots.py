import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_reports import FAULT

from harness.core.sizes import MIB
from harness.reports.plots import HEIGHT, WIDTH, plots_of


def heights(plot):
    return [1 - float(y) / HEIGHT for y in re.findall(r"V([-\d.]+)", plot.curve)]


def test_a_value_holds_until_the_next_sample_and_meets_its_limit():
    shm, _ = plots_of(FAULT)
    assert shm.curve == "M0 84H0.0V84.0H140.0V42.0H280.0V0.0"
    assert (shm.limit_y, shm.caption) == (0, "peak 64 MiB of 64 MiB")


def test_a_limit_far_above_is_named_and_does_not_flatten_the_curve():
    _, memory = plots_of(FAULT)
    assert (memory.limit_y, memory.limit_is_off_scale) == (None, True)
    assert memory.caption == "peak 400 MiB of 200 GiB"
    assert max(heights(memory)) > 0.5


@pytest.mark.parametrize(("samples", "names"), [((), []), (((0.0, 0, None),), ["/dev/shm"])])
def test_what_was_not_measured_is_not_drawn(samples, names):
    assert [plot.name for plot in plots_of(replace(FAULT, samples=samples))] == names


sizes = st.integers(0, 1 << 50)


@given(st.lists(st.tuples(st.floats(0, 1e6), sizes, sizes), min_size=1), st.none() | sizes)
def test_the_curve_stays_inside_the_axes_and_fills_a_quarter(samples, limit):
    shm, _ = plots_of(replace(FAULT, samples=tuple(sorted(samples)), shm_limit=limit))
    assert all(0 <= float(x) <= WIDTH for x in re.findall(r"H([-\d.]+)", shm.curve))
    assert all(0 <= height <= 1 for height in heights(shm))
    assert max(heights(shm)) >= 0.25 or max(used for _, used, _ in samples) < MIB
