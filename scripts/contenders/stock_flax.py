"""Flax as its documentation suggests: nn.RNN, one jitted step, vmapped over the seeds."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from contenders import workload
from contenders.workload import Case, Mark, Outcome


class Network(nn.Module):
    case: Case

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        def stack(number: int, x: Any) -> Any:
            for i in range(workload.LAYERS):
                x = nn.RNN(nn.OptimizedLSTMCell(self.case.hidden, name=f"lstm{number}{i}"))(x)
            return x

        last = stack(0, x)[:, -1]
        if self.case.model == "classifier":
            return nn.Dense(1, name="dense0")(last)[:, 0]
        code = jnp.repeat(nn.Dense(workload.CODE, name="dense0")(last)[:, None], x.shape[1], 1)
        return nn.Dense(x.shape[2], name="dense1")(stack(1, code))[:, ::-1]


def train(case: Case, seeds: Sequence[int], variant: str, mark: Mark) -> Outcome:
    model, adam = Network(case), optax.adam(workload.LEARNING_RATE)
    by_step, by_feature, amplitude = workload.noise_factors(case)
    x, labels = jnp.asarray(workload.windows(case)), jnp.asarray(workload.data(case)[2])

    def loss(params: Any, inputs: jax.Array, clean: jax.Array, label: jax.Array) -> jax.Array:
        output: Any = model.apply({"params": params}, inputs)
        if case.model == "classifier":
            return optax.sigmoid_binary_cross_entropy(output, label).mean()
        return jnp.mean((output - clean) ** 2)

    def step(params: Any, moments: Any, seed: Any, index: Any, data: Any, at: Any) -> Any:
        clean, label = (array[index] for array in data)
        draws = jax.random.normal(jax.random.fold_in(jax.random.key(seed), at), clean.shape)
        noise = jnp.einsum("bsf,fts->btf", jnp.einsum("btg,tfg->btf", draws, by_step), by_feature)
        noisy = clean + noise * amplitude * workload.ALPHA ** (at // case.steps)
        updates, moments = adam.update(jax.grad(loss)(params, noisy, clean, label), moments)
        return optax.apply_updates(params, updates), moments

    all_seeds = jax.jit(jax.vmap(step, (0, 0, 0, 0, None, None)), donate_argnums=(0, 1))
    params = jax.tree.map(lambda *w: jnp.stack(w), *(_weights(case, seed) for seed in seeds))
    moments, rng = jax.vmap(adam.init)(params), np.random.default_rng(0)

    for epoch in range(case.epochs):
        order = np.stack([rng.permutation(case.windows) for _ in seeds])
        for number, index in enumerate(np.split(order, case.steps, axis=1), epoch * case.steps):
            params, moments = all_seeds(
                params, moments, np.array(seeds), index, (x, labels), number
            )
        jax.block_until_ready(params)
        mark(len(seeds))
    batch = slice(workload.BATCH)
    first = loss(jax.tree.map(lambda w: w[0], params), x[batch], x[batch], labels[batch])
    device = jax.default_backend()
    return Outcome(device, "float32" if device == "cpu" else "TF32", float(first))


def _weights(case: Case, seed: int) -> dict[str, Any]:
    tree: dict[str, Any] = workload.weights(case, seed)
    for name, layer in tree.items():
        if name.startswith("lstm"):
            tree[name] = {}
            for gate, kernel in zip("ifgo", np.split(layer["kernel"], 4, axis=1), strict=True):
                bias = layer["bias"][: case.hidden]
                tree[name][f"i{gate}"] = {"kernel": kernel[: -case.hidden]}
                tree[name][f"h{gate}"] = {"kernel": kernel[-case.hidden :], "bias": bias}
    return tree
