"""What was fitted on a fold, back from a checkpoint's arrays."""

from typing import Any

from smartnoise_jax.augment.signal import Terms
from smartnoise_jax.baselines.blend import Offset
from smartnoise_jax.baselines.linear import Linear
from smartnoise_jax.core.copula import Copula
from smartnoise_jax.core.scaling import Affine
from smartnoise_jax.experiment.inputs import Transforms
from smartnoise_jax.experiment.store.checkpoint import Arrays, restore
from smartnoise_jax.tasks import Task

_ANY: Any = 0  # only the structure counts


def restore_fold(arrays: Arrays, task: Task) -> Transforms:
    scaler = Copula if "fold.scaler.scores" in arrays else Affine
    offset = Offset(Linear(_ANY), Terms(*[_ANY] * 4), _ANY)
    has_offset = "fold.offset.term_weights" in arrays
    like = Transforms(scaler(_ANY, _ANY), task.yardstick(), offset if has_offset else None)
    return restore(arrays, "fold", like)
