"""Times the commands and the main functions on simulated data, and on ten times as much."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import smartnoise_jax as sn
from peak_memory import peak_gigabytes
from smartnoise_jax.data.synthetic import random_walk

SCALES = 1, 10
RUN = "--set=arms=no_skill,glm,mlp,mlp_carried --set=seeds=4 --set=train.epochs=5"
COMMANDS = {
    "inspect --data=large.csv": "2.2 million daily bars, 0.1 GB",
    "inspect --data=minutes.csv": "400,000 bars with times like `31.01.2024 09:30:00`",
    f"run --data=bars.csv --out=run {RUN}": "22,000 bars; two networks of 4 seeds, for 5 epochs",
    "report --run=run": "That run",
    "update --run=run --data=bars.csv": "That run",
    "predict --run=run --data=bars.csv --latest": "That run",
    "audit --fn=feature.py:change --data=bars.csv": "22,000 bars; each symbol's returns",
    "compare --data=forecasts.csv": "48,000 rows of 6 models",
}


def write_inputs(folder: Path, scale: int) -> None:
    def write(name: str, frame: pd.DataFrame) -> None:
        table = pa.Table.from_pandas(frame.round(2), preserve_index=False)
        pyarrow.csv.write_csv(table, folder / name, pyarrow.csv.WriteOptions(quoting_style="none"))

    for name, symbols in ("large.csv", 500 * scale), ("bars.csv", 5 * scale):
        bars = random_walk(4400, symbols)
        write(name, bars.assign(timestamp=bars["timestamp"].astype("date32[pyarrow]")))
    minutes = pd.date_range("2024-01-01", periods=40_000, freq="min").strftime("%d.%m.%Y %H:%M:%S")
    write("minutes.csv", random_walk(40_000, 10 * scale).assign(timestamp=[*minutes] * 10 * scale))
    rows = random_walk(480, 100 * scale)[["timestamp", "symbol"]]
    columns = np.random.default_rng(0).normal(size=(7, len(rows)))
    write("forecasts.csv", rows.assign(**dict(zip("yabcdef", columns, strict=True))))
    change = "def change(bars):\n    return bars.groupby('symbol')['close'].pct_change()\n"
    (folder / "feature.py").write_text(change)


def time_commands(scale: int) -> list[str]:
    """Each starts with no compiled programs but those of the commands before it."""
    cells = []
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as writer:  # a command would inherit this process's peak
            writer.submit(write_inputs, Path(folder), scale).result()
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/compiled"}
        for command in COMMANDS:
            words, began = [sys.executable, "-m", "smartnoise_jax", *command.split()], time.time()
            child = subprocess.Popen(words, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"failed: {command}")
            cells.append(f"{time.time() - began:.1f} s, {peak_gigabytes(usage):.1f} GB")
    return cells


def functions(scale: int) -> dict[tuple[str, str], Callable[[], object]]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000 * scale, 20, 8)).astype(np.float32)
    y = x[:, -1, 0] + rng.normal(size=len(x))
    signal, truth, walk = rng.normal(size=(3, 100_000 * scale))
    dates, symbols = np.divmod(np.arange(len(truth)), 100)
    walk, forecasts = walk.cumsum(), {"zero": 0 * signal, "signal": signal}
    windows, rows = "2,000 windows of 20 x 8", "100,000 rows"
    return {
        ("fit", f"{windows}; `mlp_carried`, 4 seeds, 5 epochs"): lambda: sn.fit(
            "mlp", (x, y), augment="carried", seeds=4, epochs=5
        ),
        ("fit_carried", windows): lambda: sn.fit_carried(x, y),
        ("fit_noise", windows): lambda: sn.fit_noise(x),
        ("find_signal", windows): lambda: sn.find_signal(x, y),
        ("fit_copula", "40,000 rows of 8"): lambda: sn.fit_copula(x.reshape(-1, 8)),
        ("compare", rows): lambda: sn.compare(forecasts, truth, dates, task="value"),
        ("backtest", rows): lambda: sn.backtest(signal, truth / 100, dates, symbols),
        ("score_factor", rows): lambda: sn.score_factor(signal, truth, dates),
        ("wavelet_denoise", rows): lambda: sn.wavelet_denoise(walk),
        ("audit_lookahead", f"{rows}; a running sum"): lambda: sn.audit_lookahead(np.cumsum, walk),
    }


def seconds(function: Callable[[], object]) -> str:
    jax.clear_caches()
    began = time.time()
    jax.block_until_ready(function())
    return f"{time.time() - began:.2f} s"


def main() -> None:
    print("| | Input | Time and peak memory | Ten times the input |\n|---|---|---|---|")
    for command, *cells in zip(COMMANDS, *map(time_commands, SCALES), strict=True):
        print(f"| `smartnoise {command.split()[0]}` | {COMMANDS[command]} | {' | '.join(cells)} |")
    sn.use_all_cores()
    by_scale = [functions(scale) for scale in SCALES]
    for (name, given), function in by_scale[0].items():
        function()  # imports what it needs
        cells = [seconds(own[name, given]) for own in by_scale]
        print(f"| `sn.{name}` | {given} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
