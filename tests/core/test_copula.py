import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import smartnoise_jax as sn

BOTH_SIDES = pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray], ids=["numpy", "jax"])


def normal_scores(rows):
    return stats.norm.ppf((stats.rankdata(rows, axis=0) - 0.5) / len(rows))


@BOTH_SIDES
@pytest.mark.parametrize(("count", "tolerance"), [(300, 1e-5), (50_000, 0.01)])
def test_scores_match_scipy_mid_ranks(as_array, count, tolerance):
    rng = np.random.default_rng(0)
    rows = np.float32([rng.lognormal(size=count), rng.poisson(2, count)]).T
    scores = sn.fit_copula(as_array(rows)).transform(as_array(rows))
    np.testing.assert_allclose(scores, normal_scores(rows), atol=tolerance)


@BOTH_SIDES
def test_ties_get_their_mid_rank_and_a_constant_zero(as_array):
    rows = np.column_stack([np.r_[np.zeros(80), np.arange(1, 21)], np.full(100, 7.3)])
    shuffled = np.random.default_rng(0).permutation(rows)
    scores = np.asarray(sn.fit_copula(as_array(shuffled)).transform(as_array(rows)))
    np.testing.assert_allclose(scores[:80, 0], -0.2533, atol=1e-4)
    assert (np.diff(scores[79:, 0]) > 0).all()
    assert (scores[:, 1] == 0).all()
    np.testing.assert_array_equal(scores, sn.fit_copula(as_array(rows)).transform(as_array(rows)))


@pytest.mark.parametrize(
    ("as_array", "scale", "offset"),
    [
        (jnp.asarray, 1e-25, 0),
        (jnp.asarray, 1e25, 0),
        (np.asarray, 1e200, 0),
        (np.asarray, 1, 1e12),
    ],
)
def test_any_scale_keeps_its_ranks(as_array, scale, offset):
    rows = np.random.default_rng(0).permutation(200)[:, None] * 1.0
    scaled = as_array(rows * scale + offset)
    scores = sn.fit_copula(scaled).transform(scaled)
    np.testing.assert_allclose(scores, normal_scores(rows), atol=1e-4)


@BOTH_SIDES
def test_values_outside_the_range_stay_finite_and_ordered(as_array):
    copula = sn.fit_copula(np.linspace(-1, 1, 50)[:, None])
    values = as_array([[-1e30], [-1e3], [-2.0], [-1.0], [1.0], [1.1], [1e3], [1e30]])
    scores = as_array([[-1e4], [-100.0], [-8.0], [-3.0], [3.0], [8.0], [100.0], [1e4]])
    for mapped in (copula.transform(values), copula.inverse(scores)):
        assert np.isfinite(mapped).all()
        assert (np.diff(np.ravel(mapped)) > 0).all()


@given(st.integers(0, 2**32 - 1), st.integers(1, 3000))
def test_inverse_undoes_transform(seed, count):
    rng = np.random.default_rng(seed)
    copula = sn.fit_copula(rng.standard_t(3, (count, 2)).round(1))
    values = rng.normal(size=(4, 5, 2)) * 20
    np.testing.assert_allclose(copula.inverse(copula.transform(values)), values, atol=1e-6)


def test_missing_values_are_not_ranked():
    rows = np.array([[1.0, np.nan], [np.nan, np.nan], [3.0, np.nan], [np.inf, np.nan]])
    scores = sn.fit_copula(rows).transform(rows[:3])
    np.testing.assert_allclose(scores[:, 0], [-0.6745, np.nan, 0.6745], atol=1e-4)


def test_works_under_jit_vmap_and_grad():
    rows = jax.random.normal(jax.random.key(0), (3, 100, 2))
    scores = jax.jit(jax.vmap(lambda own: sn.fit_copula(own).transform(own)))(rows)
    np.testing.assert_allclose(scores[1], normal_scores(np.array(rows[1])), atol=1e-4)
    copula = sn.fit_copula(rows[0])
    slopes = jax.jit(jax.grad(lambda x, own: own.transform(x).sum()))(3 * rows[1], copula)
    assert (slopes > 0).all()
    assert jnp.isfinite(jax.grad(lambda x: sn.fit_copula(x).inverse(x).sum())(rows[0])).all()


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="row, feature"):
        sn.fit_copula(np.zeros(5))
    with pytest.raises(ValueError, match="2"):
        sn.fit_copula(np.zeros((5, 2))).transform(np.zeros((5, 3)))
