import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from smartnoise_jax.core.splits import sample_whole_dates
from smartnoise_jax.core.windows import gather_windows, rows_in_windows


@given(st.lists(st.integers(9, 99), min_size=1), st.integers(1, 10))
def test_windows_match_numpy_sliding_windows(ends, length):
    rows, ends = np.arange(200).reshape(100, 2), np.array(ends)
    expected = np.lib.stride_tricks.sliding_window_view(rows, length, 0)[ends - length + 1]
    np.testing.assert_array_equal(gather_windows(rows, ends, length), expected.swapaxes(1, 2))
    np.testing.assert_array_equal(rows_in_windows(ends, length), np.unique(expected[:, 0] // 2))


@given(st.integers(1, 3000))
def test_a_cap_samples_whole_dates_over_the_whole_period(cap):
    time = np.tile(np.arange(200), 10)
    taken = sample_whole_dates(time, cap).reshape(10, 200)
    assert (taken == taken[0]).all()
    assert taken.sum() == np.clip(cap // 10, 1, 200) * 10
    assert np.diff(np.flatnonzero(np.r_[1, taken[0], 1])).max() <= 2 * 200 / taken[0].sum() + 1
