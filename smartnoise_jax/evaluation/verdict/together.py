"""Many differences at once: the level that each may have, and the arms that may be the best."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

from smartnoise_jax.evaluation.verdict.contrasts import Contrast

_DRAWS = 4000
_FEWEST_BEYOND = 20  # draws past a quantile, for it to be worth anything


def shared_level(family: Sequence[Contrast], level: float, seed: int) -> float:
    """The level for each, at which any of them is a false call with the chance `level` (max-t).

    Differences that move together give luck fewer chances, so each gets more than its equal share.
    """
    family = [contrast for contrast in family if contrast.luck]
    if_unrelated = 1 - (1 - level) ** (1 / max(len(family), 1))
    if len(family) < 2 or level * _DRAWS < _FEWEST_BEYOND:
        return if_unrelated if len(family) > 1 else level
    largest = np.abs(_joint_draws(family, seed)).max(axis=0)
    return float(np.clip(2 * special.ndtr(-np.quantile(largest, 1 - level)), if_unrelated, level))


def unbeaten(
    arms: Sequence[str], all_pairs: Sequence[Contrast], sign: int, level: float, seed: int
) -> list[str]:
    """The model confidence set (Hansen, Lunde and Nason, 2011). `sign` is 1 for a loss.

    Arms that another detectably beats leave, and the rest are compared again among themselves.
    """
    left = list(arms)
    while True:
        family = [own for own in all_pairs if own.arm in left and own.against in left]
        each = shared_level(family, level, seed)
        beaten = {
            own.arm if sign * own.estimate > 0 else own.against
            for own in family
            if own.luck and abs(own.estimate) > own.luck.margin(each)
        }
        # Pairs that lost different seeds can beat each other in a ring.
        if len(beaten) in (0, len(left)):
            return left
        left = [arm for arm in left if arm not in beaten]


def _joint_draws(family: Sequence[Contrast], seed: int) -> NDArray:
    """`[contrast, draw]`: standard normals that are related as the contrasts' luck is."""
    series = list({id(own): own for c in family for own in (c.first, c.second)}.values())
    places = {id(own): place for place, own in enumerate(series)}
    first = [places[id(contrast.first)] for contrast in family]
    second = [places[id(contrast.second)] for contrast in family]
    # Arms with the same number of seeds are paired, so they share those axes.
    counts = sorted({len(own.seed_luck) for own in series})
    by_seed = [
        np.concatenate([own.seed_luck if n == len(own.seed_luck) else np.zeros(n) for n in counts])
        for own in series
    ]
    lucks = [contrast.luck for contrast in family if contrast.luck]
    variances = np.array(
        [[own.period.variance, sum(s.lasting for s in own.seeds)] for own in lucks]
    )
    shares = variances / np.maximum(variances.sum(axis=1, keepdims=True), 1e-300)
    # Few degrees of freedom make unrelated differences look alike, so that much is left to each.
    trusted = 1 - 2 / np.maximum([own.spread.freedom for own in lucks], 2)
    loadings = []
    for rows, share in zip(([own.swings for own in series], by_seed), shares.T, strict=True):
        root = _root(np.array(rows))
        own = root[first] - root[second]
        length = np.maximum(np.linalg.norm(own, axis=1), 1e-300)
        loadings.append(own * (np.sqrt(share * trusted) / length)[:, None])
    common = np.hstack(loadings).astype(np.float32)
    shape = common.shape[1] + len(family), _DRAWS
    normals = np.random.default_rng(seed).standard_normal(shape, np.float32)
    alone = np.sqrt(1 - trusted, dtype=np.float32)[:, None] * normals[common.shape[1] :]
    return common @ normals[: common.shape[1]] + alone


def _root(rows: NDArray) -> NDArray:
    """A square matrix whose rows have the same products, whatever the order of the columns."""
    values, vectors = np.linalg.eigh(rows @ rows.T)
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T
