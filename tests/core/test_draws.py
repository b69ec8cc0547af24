import jax
import jax.numpy as jnp
import numpy as np
import pytest

from smartnoise_jax.core.draws import normal


@pytest.mark.parametrize(
    "key",
    [jax.random.key(7), jax.random.PRNGKey(2**31 - 1), jax.random.key(7, impl="rbg")],
    ids=["typed", "raw", "another generator"],
)
def test_the_draws_are_those_of_jax(key):
    shape = (500, 20, 13)  # enough to reach the tails
    found = jax.jit(lambda key: normal(key, shape, float))(key)
    np.testing.assert_allclose(found, jax.random.normal(key, shape), 1e-4, 1e-6)


def test_they_follow_jaxs_settings_and_map_over_keys():
    key = jax.random.key(1)
    with jax.threefry_partitionable(False):
        np.testing.assert_array_equal(normal(key, (9,), float), jax.random.normal(key, (9,)))
    with jax.enable_x64():
        assert normal(key, (9,), float).dtype == jnp.float64
    keys = jax.random.split(key, 3)
    found = jax.vmap(lambda key: normal(key, (9,), float))(keys)
    np.testing.assert_allclose(found[2], jax.random.normal(keys[2], (9,)), 1e-5)
