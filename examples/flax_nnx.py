"""Carried noise in a Flax NNX loop."""

import jax
import numpy as np
import optax
from flax import nnx

import smartnoise_jax as sn

# Your data: windows of normal scores, and a target that follows a product of two cells.
rng = np.random.default_rng(0)
x = rng.normal(size=(3000, 10, 4)).astype(np.float32)
y = x[:, -1, 0] * x[:, -3, 1] + rng.normal(size=3000).astype(np.float32)
x_train, y_train, x_test, y_test = x[:1000], y[:1000], x[1000:], y[1000:]

carried = sn.fit_carried(x_train, y_train, sd=2.0)


def loss(model, x, y):
    return optax.squared_error(model(x.reshape(len(x), -1))[:, 0], y).mean()


@nnx.jit
def step(model, optimizer, x, y):
    optimizer.update(model, nnx.grad(loss)(model, x, y))


def test_loss(augment):
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(nnx.Linear(40, 32, rngs=rngs), nnx.gelu, nnx.Linear(32, 1, rngs=rngs))
    optimizer = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)
    for epoch in range(200):
        step(model, optimizer, *augment(jax.random.key(epoch), x_train, y_train))
    return loss(model, x_test, y_test)


plain, noisy = test_loss(lambda key, x, y: (x, y)), test_loss(carried)
print(f"test squared error: {plain:.3f} without noise, {noisy:.3f} with it; 1 is the best possible")
