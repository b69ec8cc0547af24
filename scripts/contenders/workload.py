"""The data, weights and sizes that every contender gets. NumPy only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FEATURES, LAYERS, CODE, BATCH = 16, 3, 16, 256
LEARNING_RATE, ALPHA, BETA = 0.003, 0.99, 0.99

PATH_MODELS, HORIZON = ("linear", "mlp", "patch"), 48

Mark = Callable[[float], None]


class Outcome(NamedTuple):
    device: str  # "cpu" or "gpu"
    precision: str
    check: float  # the first seed's loss on the first batch; for a twin, its number of weights


class Case(NamedTuple):
    model: str = "classifier"  # or "autoencoder": LSTMs. Any other is a model's name in `sn.fit`
    seeds: int = 25
    hidden: int = 64
    window: int = 30
    steps: int = 12  # batches an epoch
    epochs: int = 3
    sd: float = 1.25

    @property
    def windows(self) -> int:
        return self.steps * BATCH

    @property
    def is_lstm(self) -> bool:
        return self.model in ("classifier", "autoencoder")


def data(case: Case) -> tuple[NDArray, NDArray, NDArray]:
    """Rows that are correlated over time and features, each window's last row, and its label."""
    rng = np.random.default_rng(0)
    shocks = rng.normal(size=(case.windows + case.window, FEATURES))
    rows = (shocks + np.roll(shocks, 1, axis=0) + np.roll(shocks, 1, axis=1)) / np.sqrt(3)
    ends = case.window + np.arange(case.windows)
    return rows.astype(np.float32), ends, (rows[ends, 0] > 0).astype(np.float32)


def windows(case: Case) -> NDArray:
    rows, ends, _ = data(case)
    return rows[ends[:, None] + np.arange(1 - case.window, 1)]


def examples(case: Case) -> tuple[NDArray, NDArray]:
    """For a twin: windows, with the paths that follow them or with their labels."""
    if case.model not in PATH_MODELS:
        return windows(case), data(case)[2]
    both = windows(case._replace(window=case.window + HORIZON))
    return both[:, : case.window], both[:, case.window :]


def noise_factors(case: Case) -> tuple[NDArray, NDArray, NDArray]:
    """Algorithm 1's lower factors by step and by feature, and each step's amplitude."""
    x = windows(case)
    by_step = [np.linalg.cholesky(np.cov(x[:, t].T)) for t in range(case.window)]
    by_feature = [np.linalg.cholesky(np.cov(x[:, :, f].T)) for f in range(FEATURES)]
    amplitude = case.sd * BETA ** np.arange(case.window)[::-1, None]
    return np.float32(by_step), np.float32(by_feature), np.float32(amplitude)  # type: ignore


def weights(case: Case, seed: int) -> dict[str, dict[str, NDArray]]:
    """An LSTM's kernel is `[input + hidden, 4 * hidden]`: input, forget, cell, output gates."""
    rng, hidden = np.random.default_rng(seed), case.hidden

    def dense(inputs: int, outputs: int) -> dict[str, NDArray]:
        kernel = rng.normal(size=(inputs, outputs)) / np.sqrt(inputs)
        return {"kernel": kernel.astype(np.float32), "bias": np.zeros(outputs, np.float32)}

    def stack(number: int, inputs: int) -> dict[str, dict[str, NDArray]]:
        sizes = [inputs] + [hidden] * (LAYERS - 1)
        return {f"lstm{number}{i}": dense(n + hidden, 4 * hidden) for i, n in enumerate(sizes)}

    if case.model == "classifier":
        return stack(0, FEATURES) | {"dense0": dense(hidden, 1)}
    encoder = stack(0, FEATURES) | {"dense0": dense(hidden, CODE)}
    return encoder | stack(1, CODE) | {"dense1": dense(hidden, FEATURES)}
