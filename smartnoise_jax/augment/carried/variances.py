"""Carried noise for a variance. Its teacher works in logs, and so do features that are sizes."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import allow_replace, like
from smartnoise_jax.augment.carried.numbers import CarriedValues, fit_numbers
from smartnoise_jax.augment.carried.pool import checked, kept_share

_FLOOR = 0.01  # of a feature's median, so that 0 has a logarithm


class CarriedVariances(NamedTuple):
    sd: Any
    in_logs: CarriedValues
    floors: Any  # [1, 1, feature]; 0 where a feature is taken as it is
    highest: Any  # the logarithm of the largest target, past which the teacher knows nothing

    def __call__(self, key: PRNGKeyArray, x: Any, y: Any, epoch: Any = 0) -> tuple[Array, Array]:
        x, y, floors = checked(x, self.in_logs.windows), jnp.asarray(y), self.floors
        seen = jnp.where(floors > 0, jnp.log(x.clip(0) + floors), x)
        noisy = self.in_logs._replace(sd=self.sd).noisy(key, seen)
        before, after = (
            jnp.exp(self.in_logs.expected(own).clip(max=self.highest)).reshape(y.shape)
            for own in (seen, noisy)
        )
        sizes = (x + (x + floors) * jnp.expm1(noisy - seen)).clip(0)
        # The error is a factor. Shrunk in logs it would lose its mean, which QLIKE asks for.
        error = 1 - kept_share(self.sd) + kept_share(self.sd) * y / before
        return like(x, jnp.where(floors > 0, sizes, noisy)), like(y, after * error)


allow_replace(CarriedVariances)


def fit_variances(x: NDArray, y: NDArray, sd: Any, dates: NDArray | None) -> CarriedVariances:
    is_size = x.min(axis=(0, 1)) >= 0
    floors = np.float32(_FLOOR) * is_size * np.median(x[:, -1], axis=0).astype(np.float32)
    seen = np.log(x + floors, out=x.astype(np.result_type(x, floors)), where=floors > 0)
    in_logs = fit_numbers(seen, y, sd, "variance", dates)
    return CarriedVariances(sd, in_logs, floors[None, None], np.float32(np.log(y.max())))
