"""Kills a run at random moments, resumes it each time, and compares it with an unbroken run."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

from smartnoise_jax.data.synthetic import random_walk

KILLS = flags.DEFINE_integer("kills", 20, "how many SIGKILLs")

SETTINGS = (
    *("arms=no_skill,glm,lstm,lstm_protected", "seeds=3", "window=5", "model.hidden=8"),
    *("model.layers=1", "train.epochs=12", "train.patience=6"),
)


def start(data: Path, out: Path, devices: int) -> subprocess.Popen[bytes]:
    """Returns once the run has claimed its folder; before that there is nothing to lose."""
    command = [sys.executable, "-m", "smartnoise_jax", "run", f"--data={data}", f"--out={out}"]
    command += ["--checkpoint_seconds=0", *(f"--set={setting}" for setting in SETTINGS)]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr
    next((line for line in process.stderr if b"no_skill" in line), None)
    return process


def largest_difference(first: Path, second: Path) -> float:
    tables = [pd.read_parquet(f / "predictions.parquet").filter(like="/") for f in (first, second)]
    arms = [json.loads((f / "results.json").read_bytes())["arms"] for f in (first, second)]
    assert all(arms[0][arm].get("best_epoch") == arms[1][arm].get("best_epoch") for arm in arms[0])
    return float(np.abs(tables[0].to_numpy() - tables[1].to_numpy()).max())


def main(_: list[str]) -> None:
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        data, whole, broken = (Path(scratch, name) for name in ("bars.csv", "whole", "broken"))
        random_walk(900, 2).to_csv(data, index=False)
        process, began = start(data, whole, 2), time.monotonic()
        assert process.wait() == 0
        seconds, kills, differences = time.monotonic() - began, 0, []
        while kills < KILLS.value or broken.exists():
            process = start(data, broken, rng.choice([1, 2]))
            try:
                status = process.wait(rng.uniform(0, seconds / 3) if kills < KILLS.value else None)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                kills += 1
                continue
            assert status == 0, process.communicate()[1]
            differences.append(largest_difference(whole, broken))
            shutil.rmtree(broken)
    print(f"{kills} kills in {len(differences)} runs; largest difference {max(differences):.1e}")
    sys.exit(max(differences) > 1e-5)


if __name__ == "__main__":
    app.run(main)
