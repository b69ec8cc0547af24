import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from smartnoise_jax.data.wavelet import (
    leaky_per_split_wavelet_denoise,
    leaky_train_threshold_wavelet_denoise,
    leaky_wavelet_denoise,
    wavelet_denoise,
)
from smartnoise_jax.errors import InputError

VERSIONS = {
    "causal": wavelet_denoise,
    "whole": leaky_wavelet_denoise,
    "per split": lambda x, **kw: leaky_per_split_wavelet_denoise(x, [len(x) // 2], **kw),
    "train threshold": lambda x, **kw: leaky_train_threshold_wavelet_denoise(x, len(x) // 2, **kw),
}
every_version = pytest.mark.parametrize("denoise", VERSIONS.values(), ids=VERSIONS)


def walk(rows, seed=0):
    return 100 * np.exp(np.cumsum(np.random.default_rng(seed).standard_t(3, rows) / 200))


def plain_pywavelets(values, wavelet="haar", level=2, passes=2, threshold_from=None):
    for _ in range(passes):
        sample = values[:threshold_from]
        sigma = np.median(np.abs(pywt.dwt(sample, wavelet)[1])) / norm.ppf(0.75)
        threshold = max(sigma * np.sqrt(2 * np.log(len(sample))), 1e-300)
        coarse, *details = pywt.wavedec(values, wavelet, level=level)
        with np.errstate(all="ignore"):
            details = [pywt.threshold(detail, threshold, "soft") for detail in details]
        values = pywt.waverec([coarse, *details], wavelet)[: len(values)]
    return values


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize(("wavelet", "level"), [("haar", 2), ("db4", 3), ("bior2.2", 1)])
def test_matches_plain_pywavelets(wavelet, level, passes):
    prices, settings = walk(201), {"wavelet": wavelet, "level": level, "passes": passes}
    whole = plain_pywavelets(prices, **settings)
    np.testing.assert_allclose(leaky_wavelet_denoise(prices, **settings), whole)
    trailing = [plain_pywavelets(prices[end - 64 : end], **settings)[-1] for end in range(64, 202)]
    np.testing.assert_allclose(wavelet_denoise(prices, window=64, **settings)[63:], trailing)


def test_split_versions_match_plain_pywavelets():
    prices = walk(300)
    apart = np.concatenate([plain_pywavelets(part) for part in np.split(prices, [150, 221])])
    np.testing.assert_allclose(leaky_per_split_wavelet_denoise(prices, [150, 221]), apart)
    np.testing.assert_allclose(
        leaky_train_threshold_wavelet_denoise(prices, 100),
        plain_pywavelets(prices, threshold_from=100),
    )


@given(st.integers(0, 99), st.sampled_from(["haar", "db2", "sym4"]), st.integers(1, 3))
def test_the_first_rows_never_depend_on_later_ones(seed, wavelet, level):
    prices = walk(120, seed)
    prices[np.random.default_rng(seed).random(120) < 0.1] = np.nan
    whole = wavelet_denoise(prices, wavelet=wavelet, level=level)
    for rows in range(seed, seed + 8):
        start = wavelet_denoise(prices[:rows], wavelet=wavelet, level=level)
        np.testing.assert_array_equal(start, whole[:rows])


def test_a_row_needs_only_its_window():
    prices = walk(5000)  # several chunks
    np.testing.assert_array_equal(wavelet_denoise(prices[-32:])[-1], wavelet_denoise(prices)[-1])


@every_version
def test_a_threshold_of_zero_returns_the_input(denoise):
    prices = np.array([100.0] * 60 + [101, 102, 100, 103])
    np.testing.assert_array_equal(denoise(prices), prices)


@every_version
def test_an_odd_length_keeps_its_length_and_its_latest_value(denoise):
    prices = np.array([100.0] * 60 + [101, 102, 107])
    assert denoise(prices)[-1] == 107
    assert denoise(walk(63), wavelet="db2").shape == (63,)


@every_version
def test_gaps_stay_where_they_were(denoise):
    prices = walk(100)
    prices[[0, 1, 50, 99]] = np.nan
    np.testing.assert_array_equal(np.isfinite(denoise(prices)), np.isfinite(prices))


def test_types_labels_and_columns():
    close = walk(50)
    smooth = wavelet_denoise(close)
    days = pd.date_range("2020", periods=50)
    frame = pd.DataFrame({"close": close, "volume": np.arange(50), "symbol": "A"}, index=days)
    pd.testing.assert_frame_equal(
        wavelet_denoise(frame, columns=["close"]), frame.assign(close=smooth)
    )
    np.testing.assert_array_equal(frame.close, close)
    assert wavelet_denoise(frame).volume.dtype == float
    pd.testing.assert_series_equal(wavelet_denoise(frame.close), frame.assign(close=smooth).close)
    pair = wavelet_denoise(np.column_stack([close, close]), columns=[1])
    np.testing.assert_array_equal(pair.T, [close, smooth])
    np.testing.assert_array_equal(wavelet_denoise(np.tile(close, (2, 3, 1)).T)[:, 2, 1], smooth)
    np.testing.assert_allclose(wavelet_denoise(jnp.asarray(close)), smooth, rtol=1e-5)
    assert np.isfinite(wavelet_denoise([1, 2, 4])).all()


@pytest.mark.parametrize("name", VERSIONS)
def test_only_leaky_versions_foretell_a_random_walk(name):
    prices = walk(8000)
    accuracy = np.mean((VERSIONS[name](prices) > prices)[:-1] == (np.diff(prices) > 0))
    assert abs(accuracy - 0.5) < 0.02 if name == "causal" else accuracy > 0.62


@pytest.mark.parametrize(
    ("series", "settings", "message"),
    [
        (walk(9), {"wavelet": "morl"}, "unknown wavelet"),
        (walk(9), {"level": 0}, "level"),
        (walk(9), {"passes": 1.5}, "passes"),
        (walk(9), {"window": 3}, "window"),
        (walk(9), {"columns": ["close"]}, "no column"),
        (["a", "b"], {}, "numbers"),
        (3.0, {}, "axis 0"),
        (pd.DataFrame({"symbol": ["A", "B"], "close": 1.0}), {}, "several symbols"),
    ],
)
def test_bad_input_is_refused(series, settings, message):
    with pytest.raises(InputError, match=message):
        wavelet_denoise(series, **settings)
