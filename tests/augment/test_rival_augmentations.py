"""The published augmentations against plain transcriptions, with the same random draws."""

import functools

import jax
import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import smartnoise_jax as sn

KEY = jax.random.key(0)
SERIES = np.random.default_rng(0).normal(size=(6, 101, 2)).cumsum(axis=1).astype(np.float32)
FUNCTIONS = [sn.freq_mask, sn.freq_mix, sn.dominant_shuffle, sn.patch_shuffle, sn.warp]
close = functools.partial(np.testing.assert_allclose, atol=2e-4)


def changed(function, **options):
    """The series after it has gone through as a window and a path."""
    x, y = jax.jit(functools.partial(function, **options))(KEY, SERIES[:, :80], SERIES[:, 80:])
    return np.hstack([x, y])


def uniform(*shape):
    return np.asarray(jax.random.uniform(KEY, shape))


def test_frequencies_are_masked_or_mixed():
    parts, is_chosen = np.fft.rfft(SERIES, axis=1), uniform(3, 51, 2) < 0.4
    for function, other in ((sn.freq_mask, 0), (sn.freq_mix, parts[:3])):
        expected = np.fft.irfft(np.where(is_chosen, other, parts[3:]), 101, axis=1)
        close(changed(function, strength=0.4), np.concatenate([SERIES[:3], expected]))


def test_the_dominant_frequencies_change_places():
    expected, draws = SERIES.copy(), uniform(3, 2, 12)
    for example, column in np.ndindex(3, 2):
        parts = np.fft.rfft(SERIES[3 + example, :, column])
        top = 1 + np.argsort(-np.abs(parts[1:]))[:5]
        parts[top] = parts[top[np.argsort(draws[example, column, :5])]]
        expected[3 + example, :, column] = np.fft.irfft(parts, 101)
    close(changed(sn.dominant_shuffle, strength=5), expected)


def test_the_calmest_patches_change_places_and_overlaps_are_averaged():
    starts = range(0, 101 - 32 + 1, 5)
    expected, draws = SERIES.copy(), uniform(3, len(starts))
    for example, series in enumerate(SERIES[3:]):
        patches = np.array([series[start : start + 32] for start in starts])
        calm = np.argsort(patches.var(axis=(1, 2)))[: int(0.6 * len(starts))]
        patches[calm] = patches[calm[np.argsort(draws[example, : len(calm)])]]
        total, layers = np.zeros((2, 97, 2))
        for start, patch in zip(starts, patches, strict=True):
            total[start : start + 32] += patch
            layers[start : start + 32] += 1
        expected[3 + example, :97] = total / layers
    close(changed(sn.patch_shuffle, strength=0.6), expected)


def read_at(times):
    pairs = zip(SERIES, times, strict=True)
    return [np.column_stack([np.interp(at, range(101), c) for c in own.T]) for own, at in pairs]


def test_a_warp_follows_a_cubic_spline_and_a_slice_is_stretched():
    knots = 0.3 * np.asarray(jax.random.normal(KEY, (6, 6)))
    speeds = np.exp(CubicSpline(np.linspace(0, 1, 6), knots, axis=1)(np.linspace(0, 1, 100)))
    times = np.pad(speeds.cumsum(axis=1), ((0, 0), (1, 0)))
    close(changed(sn.warp, strength=0.3), read_at(100 * times / times[:, -1:]))
    starts = 20 * uniform(6)
    close(changed(sn.window_slice, strength=0.2), read_at(np.linspace(starts, starts + 80, 101).T))


@pytest.mark.parametrize("function", [*FUNCTIONS, sn.window_slice])
def test_other_targets_stay_and_a_path_keeps_its_gaps_at_any_size(function):
    @jax.jit
    def call(x, labels, path):
        return function(KEY, x, labels), function(KEY, x, path, continues=True)

    for count, steps in ((1, 1), (5, 7)):
        x, labels, path = SERIES[:count, :steps], np.arange(count), SERIES[:count, 7:10, 0].copy()
        path[:, 1] = np.nan
        (alone, same), (together, moved) = call(x, labels, path)
        assert np.isfinite([alone, together]).all()
        np.testing.assert_array_equal(same, labels)
        np.testing.assert_array_equal(np.isnan(moved), np.isnan(path))


@pytest.mark.parametrize("name", ["warp", "slice"])
def test_by_name_half_of_a_batch_keeps_its_speed(name):
    augment = sn.AUGMENTATIONS[name].at({"path": 0}, 0.2, None)
    is_same = (changed(augment) == SERIES).all(axis=(1, 2))
    assert is_same.tolist() == [True] * 3 + [False] * 3
