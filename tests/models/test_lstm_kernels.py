"""The three LSTM kernels, against Flax and against each other."""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from smartnoise_jax.models.kernels import lstm as choice
from smartnoise_jax.models.kernels import plain, wavefront


def needs(feature):
    is_there = jax.default_backend() == "cpu" and feature in choice.cpu_features()
    return pytest.mark.skipif(not is_there, reason=f"no CPU with {feature}")


def made_up(steps, batch, inputs, hidden, depth=1):
    rng = np.random.default_rng(0)
    layers = [
        (
            rng.normal(size=(n + hidden, 4 * hidden)) / (n + hidden) ** 0.5,
            rng.normal(size=4 * hidden),
        )
        for n in [inputs] + [hidden] * (depth - 1)
    ]
    return jax.tree.map(np.float32, (layers, rng.normal(size=(steps, batch, inputs))))


def in_turn(layer):
    def stack(layers, steps):
        for kernel, bias in layers:
            steps = layer(kernel, bias, steps)
        return steps

    return stack


def results(stack, layers, steps, precision="float32", of=(0, 1)):
    """The outputs with and without a gradient to follow, and the gradients."""

    def loss(*arguments):
        outputs = stack(*arguments)
        return (outputs * np.cos(np.arange(outputs.size)).reshape(outputs.shape)).sum(), outputs

    with jax.default_matmul_precision(precision):
        return jax.jit(lambda *own: (stack(*own), jax.grad(loss, of, True)(*own)))(layers, steps)


def error(found, expected):
    pairs = zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True)
    return np.max([np.linalg.norm(own - true) / np.linalg.norm(true) for own, true in pairs])


def flax_layer(kernel, bias, steps):
    cell, inputs = {}, steps.shape[2]
    for gate, own, shift in zip("ifgo", jnp.split(kernel, 4, 1), jnp.split(bias, 4), strict=True):
        cell[f"i{gate}"] = {"kernel": own[:inputs]}
        cell[f"h{gate}"] = {"kernel": own[inputs:], "bias": shift}
    layer = nn.RNN(nn.LSTMCell(len(bias) // 4), time_major=True)
    return layer.apply({"params": {"cell": cell}}, steps)


def rounded_layer(kernel, bias, steps):
    """The textbook's LSTM, with the operands of all three products rounded to bfloat16."""

    def product(left, right):
        left, right = (jax.lax.reduce_precision(own, 8, 7) for own in (left, right))
        return jnp.matmul(left, right, precision="highest")

    drive = jax.custom_vjp(product)
    drive.defvjp(
        lambda *both: (product(*both), both),
        lambda both, slope: (product(slope, both[1].T), product(both[0].T, slope)),
    )

    def step(state, x):
        i, f, g, o = jnp.split(drive(jnp.hstack([x, state[1]]), kernel) + bias, 4, axis=1)
        memory = nn.sigmoid(f) * state[0] + nn.sigmoid(i) * jnp.tanh(g)
        hidden = nn.sigmoid(o) * jnp.tanh(memory)
        return (memory, hidden), hidden

    return jax.lax.scan(step, (jnp.zeros((steps.shape[1], len(bias) // 4)),) * 2, steps)[1]


def test_the_plain_layer_matches_flax():
    given = made_up(6, 7, 3, 4, depth=2)
    assert error(results(in_turn(plain.layer), *given), results(in_turn(flax_layer), *given)) < 1e-5


# Steps, batch, inputs, hidden: whole vectors, padding on every axis, several blocks and tiles.
SIZES = [(1, 1, 1, 1), (3, 64, 16, 32), (4, 37, 7, 20), (3, 88, 50, 170)]


@needs("avx2")
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_the_fused_kernel_matches_the_plain_layer(size):
    given = made_up(*size)
    assert error(results(choice.lstm, *given), results(in_turn(plain.layer), *given)) < 1e-5


@needs("avx512bf16")
@pytest.mark.parametrize("size", SIZES[1:], ids=str)
def test_bfloat16_rounds_the_operands_of_products_and_nothing_else(size):
    given = made_up(*size)
    found = results(choice.lstm, *given, "bfloat16")
    assert error(found, results(in_turn(rounded_layer), *given)) < 2e-4
    assert 1e-3 < error(found, results(choice.lstm, *given)) < 1e-2


@needs("avx2")
def test_the_fused_kernel_maps_over_weights_and_may_skip_the_inputs_gradient():
    layers, steps = made_up(4, 37, 7, 20, depth=2)
    members = jax.tree.map(lambda own: np.stack([own, own / 2]), layers)
    found, expected = (
        jax.vmap(lambda own, stack=stack: results(stack, own, steps, of=0))(members)
        for stack in (choice.lstm, in_turn(plain.layer))
    )
    assert error(found, expected) < 1e-5


@needs("avx2")
def test_the_fused_gates_are_exact_to_rounding_at_any_drive_and_keep_nan():
    drives = np.r_[np.linspace(-20, 20, 4001), 1e-20, 1e30, -1e30, np.nan].astype(np.float32)
    layer = np.float32([[1, 1, 1, 1], [0, 0, 0, 0]]), np.zeros(4, np.float32)
    found = jax.jit(choice.lstm)([layer], drives[None, :, None]).ravel()
    sigmoid = 0.5 + 0.5 * np.tanh(np.float64(drives) / 2)
    np.testing.assert_allclose(found, sigmoid * np.tanh(sigmoid * np.tanh(drives)), 0, 1e-6)


def test_a_gradient_has_a_gradient():
    def penalty(stack, layers, steps):
        return (jax.grad(lambda own: stack(layers, own)[-1].sum())(steps) ** 2).sum()

    slope, given = jax.jit(jax.grad(penalty, 1), static_argnums=0), made_up(3, 2, 2, 4)
    with jax.default_matmul_precision("float32"):
        assert error(slope(choice.lstm, *given), slope(in_turn(flax_layer), *given)) < 1e-5


def test_an_empty_batch_gives_an_empty_result():
    assert jax.jit(choice.lstm)(*made_up(3, 0, 2, 4)).shape == (3, 0, 4)


def test_the_plain_layer_runs_if_the_kernel_cannot_be_loaded(monkeypatch):
    monkeypatch.delattr("smartnoise_jax.models.kernels.ffi", raising=False)
    monkeypatch.setitem(sys.modules, "smartnoise_jax.models.kernels.ffi", None)
    monkeypatch.setattr(choice, "cpu_features", choice.cpu_features.__wrapped__)
    monkeypatch.setattr("smartnoise_jax.core.devices.on_cpu", lambda: True)
    given = made_up(3, 2, 2, 4)
    assert not choice.has_bfloat16()
    assert "ffi_call" not in str(jax.make_jaxpr(lambda *own: choice.lstm(*own))(*given))


@pytest.mark.parametrize("half", [jnp.bfloat16, jnp.float16])
def test_weights_of_half_precision_are_read_as_such(half):
    layers, steps = made_up(3, 2, 2, 4)
    layers = jax.tree.map(lambda own: jnp.asarray(own, half), layers)
    with jax.default_matmul_precision("float32"):
        expected = in_turn(flax_layer)(jax.tree.map(np.float32, layers), steps)
        assert error(jax.jit(choice.lstm)(layers, steps), expected) < 1e-5


@pytest.mark.parametrize("half", [jnp.bfloat16, jnp.float16])
def test_inputs_of_half_precision_are_widened_to_the_weights(half):
    layers, steps = made_up(3, 2, 2, 4)
    steps = jnp.asarray(steps, half)
    with jax.default_matmul_precision("float32"):
        expected = in_turn(flax_layer)(layers, np.float32(steps))
        assert error(jax.jit(choice.lstm)(layers, steps), expected) < 1e-5


def test_float64_keeps_its_digits():
    with jax.enable_x64():
        given = jax.tree.map(np.float64, made_up(3, 2, 2, 4))
        assert error(results(choice.lstm, *given), results(in_turn(plain.layer), *given)) < 1e-12


# Unrolled; a loop; and layers too wide to be joined all at once.
@pytest.mark.parametrize("size", [(4, 5, 3, 6, 3), (45, 2, 17, 4, 2), (2, 2, 3, 100, 3)], ids=str)
def test_the_wavefront_matches_the_plain_layers(size):
    given = made_up(*size)
    found = results(lambda *own: wavefront.stack(*own, jnp.float32), *given)
    assert error(found, results(in_turn(plain.layer), *given)) < 1e-5


def test_the_wavefront_in_bfloat16_is_as_near_as_its_rounding():
    given = made_up(4, 5, 3, 6, 3)
    found = results(lambda *own: wavefront.stack(*own, jnp.bfloat16), *given)
    assert 1e-3 < error(found, results(in_turn(plain.layer), *given)) < 2e-2
