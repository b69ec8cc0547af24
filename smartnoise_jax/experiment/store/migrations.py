"""Reads what an earlier format stored as today's. The files themselves stay as they are."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 2

_RENAMED_ARRAYS = {
    "fold.start.": "fold.offset.",
    "fold.yardstick.rule.": "fold.yardstick.rule.trend.",
    "state.best.corrects": "state.best.offset",
}


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json or results.json. `format_version` still names the stored format."""
    if content["format_version"] == 1 and "config" in content:
        # Format 1 always filled at the close, and always paired an index with its future.
        content["config"]["backtest"] |= {"fill": "close", "futures": True}
        content["config"]["train"]["precision"] = "float32"
    elif content["format_version"] == 1:
        data = content["data"]
        data |= {"targets": [data["target"]], "outputs": [], "counts_steps": False}
        content |= {"questions": {}, "factors": {}}
    return content


def arrays_of_format_1(
    saved: dict[str, NDArray], defaults: dict[str, NDArray], season: int
) -> dict[str, NDArray]:
    """A checkpoint's arrays. `defaults` are those of a yardstick that has not been fitted."""
    # Its no_skill knew persistence and the last season, and kept how far back the value lay.
    lag, blend = saved["fold.yardstick.lag"], "fold.yardstick.rule.blend"
    defaults = defaults | {f"{blend}.season": np.array(season), f"{blend}.seasons": np.array(1)}
    arrays = {name: np.stack([array] * len(lag)) for name, array in defaults.items()}
    arrays[f"{blend}.seasonal"] = (lag > 0).astype(float)
    for name, array in saved.items():
        for old, new in _RENAMED_ARRAYS.items():
            if name.startswith(old):
                name = new + name.removeprefix(old)
        arrays[name] = array
    return arrays


def noise_of_format_1(saved: dict[str, NDArray], arms: Collection[str]) -> dict[str, NDArray]:
    """noise_sample.npz. It had three kinds of noise at `noise.sd`, whichever of them arms used."""
    windows = saved["windows"]
    used = [kind for kind in saved if f"lstm_{kind}" in arms]
    return {f"arm lstm_{kind}": np.stack([windows, windows + saved[kind]]) for kind in used}
