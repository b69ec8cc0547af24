"""The paper's noise in a plain JAX loop, for 25 seeds at once."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import smartnoise_jax as sn

sn.use_all_cores()

# Your data: skewed rows, and a label for each window that follows one cell.
rng = np.random.default_rng(0)
rows, ends = rng.lognormal(size=(2000, 8)), np.arange(20, 2000)
labels = np.log(rows[ends, 0]) + rng.normal(size=len(ends)) > 0
train, test = slice(0, 400), slice(420, None)

copula = sn.fit_copula(rows[: ends[train][-1] + 1])  # training rows only
windows = sn.gather_windows(copula.transform(rows), ends, 20)
noise = sn.fit_noise(windows[train], kind="paper")


def loss(weights, x, y):
    return optax.sigmoid_binary_cross_entropy(jnp.einsum("btf,tf->b", x, weights), y).mean()


def test_loss(key, add_noise):
    def step(epoch, weights):
        x = add_noise(jax.random.fold_in(key, epoch), windows[train], epoch)
        return weights - 0.5 * jax.grad(loss)(weights, x, labels[train])

    return loss(jax.lax.fori_loop(0, 60, step, jnp.zeros((20, 8))), windows[test], labels[test])


noisy = sn.map_seeds(lambda key: test_loss(key, noise), 25).mean()
plain = test_loss(jax.random.key(0), lambda key, x, epoch: x)
print(f"test log loss: {plain:.3f} without noise, {noisy:.3f} with it")
