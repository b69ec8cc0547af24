"""Numbers that stand for a missing value, such as -999."""

import numpy as np

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.sheet import Account, listed, option, quoted
from smartnoise_jax.errors import InputError

_NINES = [10.0**digits - end for digits in range(3, 9) for end in (1, 0.1, 0.01)]
_USUAL = np.round([-99, -99.9, -99.99, -200, -32768, *_NINES, *np.negative(_NINES)], 2)


def blank_codes(name: str, values: np.ndarray, options: ReadOptions, account: Account) -> None:
    stated = options.missing if isinstance(options.missing, tuple | list) else (options.missing,)
    try:
        codes = [float(code) for code in stated if code != "none"]
    except ValueError:
        raise InputError('data.missing must be a list of numbers, or "none".') from None
    if codes := codes if stated else _found(values):
        is_code = np.isin(values.astype(np.float32), np.float32(codes))
        if is_code.any():
            shown = listed([f"{code:.10g}" for code in np.unique(values[is_code].round(3))])
            values[is_code] = np.nan
            hint = "" if stated else f"; {option('missing', 'none')} keeps them"
            account.note(
                f"{quoted(name)} has {is_code.sum():,} of {shown}, taken as missing{hint}."
            )


def _found(values: np.ndarray) -> list[float]:
    """The usual codes that lie far from all else, or below 0 where nothing else does."""
    usual = _USUAL.astype(np.float32)
    with np.errstate(over="ignore"):
        if not np.isin(np.float32([np.fmin.reduce(values), np.fmax.reduce(values)]), usual).any():
            return []
        rest = values[~np.isin(values.astype(np.float32), usual) & np.isfinite(values)]
    if not len(rest) or (low := rest.min()) == (high := rest.max()):
        return []
    is_far = (low - (high - low) > _USUAL) | (high + 2 * (high - low) < _USUAL)
    return _USUAL[is_far | ((_USUAL < 0) & (low >= 0))].tolist()
