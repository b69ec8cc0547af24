"""The device and the precision that training will use."""

import functools
import logging
import os
import subprocess

import jax

from smartnoise_jax.core import devices
from smartnoise_jax.errors import InputError
from smartnoise_jax.models.kernels.lstm import has_bfloat16


def precision_of(asked: str) -> str:
    """The precision of products in training: float32 where the device has no bfloat16."""
    if asked not in ("auto", "float32", "bfloat16"):
        raise InputError(f'precision is "auto", "float32" or "bfloat16", not {asked!r}.')
    return "bfloat16" if asked != "float32" and has_bfloat16() else "float32"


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
    except (OSError, subprocess.SubprocessError):
        return
    logging.getLogger("smartnoise_jax").warning(
        "Training on the CPU: JAX cannot use this machine's %s. Install smartnoise_jax with its "
        'extra "cuda", or set JAX_PLATFORMS=cpu if the CPU is what you want.',
        names.partition("\n")[0],
    )
