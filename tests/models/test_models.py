import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from smartnoise_jax.models.cnn import CNN
from smartnoise_jax.models.linear import DLinear
from smartnoise_jax.models.stacked_autoencoder import StackedAutoencoder

KEY = jax.random.key(0)
WINDOWS = jnp.array(np.random.default_rng(0).normal(size=(6, 7, 3)))


def test_dlinear_is_two_shared_maps_of_the_trend_and_the_rest():
    kernel = np.random.default_rng(1).normal(size=(14, 2))
    params = {"params": {"head": {"kernel": kernel, "bias": np.zeros(2)}}}
    trend = ndimage.uniform_filter1d(WINDOWS, 5, axis=1, mode="nearest")
    expected = np.einsum("btc,ts->bsc", np.hstack([trend, WINDOWS - trend]), kernel)
    np.testing.assert_allclose(DLinear((2, 3), 5).apply(params, WINDOWS), expected, atol=1e-4)


def test_the_cnns_layers_are_causal_dilated_convolutions():
    model = CNN(hidden=4, layers=2, kernel=3)
    params = model.init(KEY, WINDOWS)["params"]
    seen = model.apply({"params": params}, WINDOWS, capture_intermediates=True)[1]["intermediates"]
    x = WINDOWS
    for depth in range(2):
        own = params[f"layer_{depth}"]
        weights = {"kernel": own["kernel"].reshape(3, -1, 4)[::-1], "bias": own["bias"]}
        x = nn.Conv(4, 3, padding="CAUSAL", kernel_dilation=2**depth).apply({"params": weights}, x)
        np.testing.assert_allclose(seen[f"layer_{depth}"]["__call__"][0], x, atol=1e-4)
        x = nn.relu(x)


def test_a_layer_of_the_stacked_autoencoder_trains_alone():
    model = StackedAutoencoder(features=3, units=2, layers=3)
    params = model.init(KEY, WINDOWS, method="joint_fit")

    def moved(loss):
        slopes = jax.jit(jax.grad(lambda own: loss(model.bind(own)).sum()))(params)["params"]
        return {name for name, layer in slopes.items() if layer["kernel"].any()}

    assert moved(lambda own: own.layer_fits(WINDOWS)[1].loss) == {"encoders_1", "decoders_1"}
    assert moved(lambda own: own.joint_fit(WINDOWS).loss) == set(params["params"])
