"""Times the stages of a run on a panel that is tiled to a given number of symbols."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from absl import app, flags

from peak_memory import peak_gigabytes

DATA = flags.DEFINE_string("data", None, "a long Parquet panel to tile", required=True)
SYMBOLS = flags.DEFINE_list("symbols", ["500", "5000"], "the sizes, rising")

SETTINGS = ("seeds=2", "arms=no_skill,lstm_paper", "train.epochs=1")


def tile(panel: pd.DataFrame, symbols: int, folder: Path) -> int:
    names, rows = panel["symbol"].unique(), 0
    for first in range(0, symbols, len(names)):
        copy = panel[panel["symbol"].isin(names[: symbols - first])]
        copy.assign(symbol=copy["symbol"] + f".{first}").to_parquet(folder / f"{first}.parquet")
        rows += len(copy)
    return rows


def main(_: list[str]) -> None:
    for symbols in map(int, SYMBOLS.value):
        with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as out:
            rows = tile(pd.read_parquet(DATA.value), symbols, Path(data))
            windows = f"train.max_windows={100 * symbols}"
            command = [sys.executable, "-m", "smartnoise_jax", "run", "--config=equities_trend"]
            command += [
                f"--data={data}",
                f"--out={out}",
                *(f"--set={s}" for s in (*SETTINGS, windows)),
            ]
            began = time.perf_counter()
            stages: dict[str, float] = {}  # the second at which each began
            with subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            ) as run:
                for line in run.stderr or ():
                    stage = line.decode().partition("% ")[2].partition(",")[0].strip()
                    stages.setdefault(stage or line.decode(), round(time.perf_counter() - began, 1))
            if run.returncode:
                sys.exit(f"the run failed: {stages}")
        peak = peak_gigabytes(resource.getrusage(resource.RUSAGE_CHILDREN))
        seconds = time.perf_counter() - began
        print(f"{symbols} symbols, {rows:,} rows: {seconds:.0f} s, {peak:.1f} GB; {stages}")


if __name__ == "__main__":
    app.run(main)
