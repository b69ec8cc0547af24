"""The device and the precision that training will use."""

import functools
import logging
import os
import subprocess
from typing import Any

import jax

from smartnoise_jax.core import devices
from smartnoise_jax.errors import InputError
from smartnoise_jax.models.kernels.lstm import has_bfloat16
from smartnoise_jax.models.lstm import LSTMLayer


def precision_of(asked: str) -> str:
    """The precision that products in training are allowed: float32, if the device has no other."""
    if asked not in ("float32", "bfloat16"):
        raise InputError(f'precision is "float32" or "bfloat16", not {asked!r}.')
    return asked if has_bfloat16() else "float32"


def precision_used(allowed: str, weights: Any) -> str:
    """What a model with these weights makes of it. Only the LSTM rounds its own operands."""
    has_lstm = LSTMLayer.__name__ in str(jax.tree.structure(weights))
    if allowed == "float32" or has_lstm or jax.default_backend() == "tpu":
        return allowed
    return "float32" if devices.on_cpu() else "TF32"


def device_name() -> str:
    return "CPU" if devices.on_cpu() else jax.local_devices()[0].device_kind


@functools.cache
def warn_of_idle_gpu() -> None:
    """Says once that JAX cannot use this machine's GPU, unless it was told not to."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not devices.on_cpu() or is_hidden or os.environ.get("JAX_PLATFORMS") == "cpu":
        return
    try:
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        names = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL, timeout=10)
    except OSError, subprocess.SubprocessError:
        return
    logging.getLogger("smartnoise_jax").warning(
        "Training on the CPU: JAX cannot use this machine's %s. Install smartnoise_jax with its "
        'extra "cuda" (or "cuda12", before driver 580), or set JAX_PLATFORMS=cpu to keep the CPU.',
        names.partition("\n")[0],
    )
