"""Times what carried noise adds to an LSTM's training, for each kind of target.

Epochs with and without the noise take turns, so that a machine's changes of speed touch both.
"""

import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from absl import app, flags

import smartnoise_jax as sn

SEEDS = flags.DEFINE_integer("seeds", 2, "networks at once")
EPOCHS = flags.DEFINE_integer("epochs", 30, "how many are timed")
PRECISION = flags.DEFINE_string("precision", "bfloat16", "or float32")

WINDOWS, STEPS, FEATURES, HORIZON = 10_240, 30, 17, 8


class Turns:
    """Lets two threads run one at a time."""

    def __init__(self) -> None:
        self._may_run = threading.Semaphore(1), threading.Semaphore(0)

    @contextlib.contextmanager
    def of(self, side: int) -> Iterator[None]:
        self._may_run[side].acquire()
        try:
            yield
        finally:
            self._may_run[1 - side].release(10**6)

    def hand_over(self, side: int) -> None:
        self._may_run[1 - side].release()
        self._may_run[side].acquire()


def epoch_seconds(task: str, x: Any, y: Any) -> np.ndarray:
    """`[without or with the noise, epoch]`."""
    turns = Turns()

    def train(side: int) -> list[float]:
        seconds, began = [], time.perf_counter()

        def progress(*_: Any) -> None:
            nonlocal began
            seconds.append(time.perf_counter() - began)
            turns.hand_over(side)
            began = time.perf_counter()

        noise: Any = {"augment": "carried", "strengths": [1.5]} if side else {}
        with turns.of(side):
            sn.fit(
                "lstm",
                (x, y),
                validation=(x[:8], y[:8]),
                task=task,
                seeds=SEEDS.value,
                epochs=EPOCHS.value + 1,
                patience=EPOCHS.value + 1,
                precision=PRECISION.value,
                progress=progress,
                **noise,
            )
        return seconds[2:]  # the first two hold the compilation

    with ThreadPoolExecutor(2) as threads:
        return np.array(list(threads.map(train, (0, 1))))


def main(_: list[str]) -> None:
    sn.use_all_cores()
    rng = np.random.default_rng(0)
    both = rng.normal(size=(WINDOWS, STEPS + HORIZON, FEATURES)).astype(np.float32)
    x = both[:, :STEPS]
    value = x[:, -1, 0] + x[:, -1, 1] * x[:, -2, 2] + rng.normal(size=WINDOWS)
    targets = {
        "direction": ("direction", value > 0),
        "value": ("value", value),
        "path": ("value", both[:, STEPS:]),
        "class": ("class", np.digitize(value, [-1, 1])),
    }
    print("| Target | Epoch, ms | Added | Its quartiles |\n|---|---|---|---|")
    for name, (task, y) in targets.items():
        plain, noisy = epoch_seconds(task, x, y)
        low, added, high = np.quantile(noisy / plain - 1, [0.25, 0.5, 0.75])
        print(f"| {name} | {1000 * np.median(plain):.0f} | {added:.0%} | {low:.0%} to {high:.0%} |")


if __name__ == "__main__":
    app.run(main)
