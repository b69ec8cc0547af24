"""Augmentations, one file each, and their table of names. They need only jax and numpy."""

from smartnoise_jax.augment.augmentation import Augmenter
from smartnoise_jax.augment.carried import CARRIED
from smartnoise_jax.augment.frequencies import DOMINANT_SHUFFLE, FREQ_MASK, FREQ_MIX
from smartnoise_jax.augment.mixup import MIXUP
from smartnoise_jax.augment.patches import PATCH_SHUFFLE
from smartnoise_jax.augment.redraw import REDRAW
from smartnoise_jax.augment.resampling import SLICE, WARP
from smartnoise_jax.augment.scheduled import added

AUGMENTATIONS: dict[str, Augmenter] = {
    "white": added("white"),
    "paper": added("paper"),
    "constant": added("paper", fades=False),
    "joint": added("joint"),
    "time": added("time"),
    "feature": added("feature"),
    "redraw": REDRAW,
    "carried": CARRIED,
    "mixup": MIXUP,
    "freq_mask": FREQ_MASK,
    "freq_mix": FREQ_MIX,
    "dominant_shuffle": DOMINANT_SHUFFLE,
    "patch_shuffle": PATCH_SHUFFLE,
    "warp": WARP,
    "slice": SLICE,
}
BUILT_IN = tuple(AUGMENTATIONS.values())  # before a user has added any
