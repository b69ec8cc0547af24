"""Numbers as people write them: `1.156,73`, `$1,227.49`, `6.04M`, `n/a`, or -999 for none."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.sheet import Account, Cells, Sheet, is_text, option, sample
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import listed, quoted

_MISSING_SPELLINGS = (
    "|-|--|\u2013|\u2014|.|?|na|n/a|n.a.|nan|<na>|null|none|nil|nd|\\n|#n/a|#n/a n/a|#na|#nv"
    "|#value!|#div/0!|#ref!|#num!|#name?|#null!"
)
_MISSING = pa.array(_MISSING_SPELLINGS.split("|"))
_CURRENCY = r"(?:US|R|C|A|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY"
_SUFFIXES = {"k": "e3", "m": "e6", "b": "e9"}
_OTHER_MARK = {".": ",", ",": "."}
_PLAIN = {mark: rf"^[-+]?\d+(?:[{mark}]\d+)?$" for mark in _OTHER_MARK}
# Groups of two are India's lakhs and crores.
_WRITTEN = {
    mark: rf"^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{2,3}})*[{other} ']\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+| ?[kmb%])?$"
    for mark, other in _OTHER_MARK.items()
}
_WITH_UNIT = r"^[-+]?[\d.,' ]*\d(?:[\pL°%‰/·^ .]|[ms^][23])+$|^\pL+\.? ?\d+[.,]\d+$"
_NINES = [10.0**digits - end for digits in range(3, 9) for end in (1, 0.1, 0.01)]
_CODES = np.round([-99, -99.9, -99.99, -200, -32768, *_NINES, *np.negative(_NINES)], 2)


def decimal_mark(sheet: Sheet, columns: list[Cells], stated: str) -> str:
    """The decimal mark of some of its columns, told from the cells that have only one reading."""
    if stated:
        return "." if stated == "point" else ","
    texts = [cells for cells in columns if is_text(cells)]
    if not texts:
        return "."
    cells = _bare(pa.concat_arrays([sample(column).cast(pa.string()) for column in texts]))
    point, comma = (_matches(cells, _WRITTEN[mark]) for mark in ".,")
    if (point != comma).any():
        return "." if point.sum() >= comma.sum() else ","
    # 110.125 is an ordinary price, except where semicolons point to a continental spreadsheet.
    unclear = cells.filter(point & _matches(cells, "[.,]" if sheet.separator == ";" else ","))
    if len(unclear):
        raise InputError(
            f"cannot tell whether {quoted(unclear[0])} in {sheet.origin.label} has decimals or "
            f"thousands; name the decimal mark with {option('decimal', 'point')} or "
            f"{option('decimal', 'comma')}."
        )
    return "."


def is_numeric(cells: Cells) -> bool:
    """Whether most of the filled cells are numbers."""
    if not is_text(cells):
        return str(cells.type).startswith(("int", "uint", "half", "float", "double", "dec", "bool"))
    text = _filled_sample(cells)
    return 2 * _matches(text, "|".join(_WRITTEN.values())).sum() >= len(text)


def has_units(cells: Cells) -> bool:
    """Whether most filled cells are like `50.3 kW`, and not one label throughout, like `1h`."""
    if not is_text(cells) or is_numeric(cells):
        return False
    text = _filled_sample(cells)
    return len(text.unique()) > 1 and 2 * _matches(text, _WITH_UNIT).sum() > len(text)


def _filled_sample(cells: Cells) -> pa.Array:
    text = _bare(sample(cells).cast(pa.string()))
    return text.filter(pc.invert(pc.is_in(text, _MISSING)))


def parse_numbers(cells: Cells, decimal: str) -> np.ndarray:
    """Float64: NaN for a missing cell, and infinite for one that is no number."""
    # Arrow's pool hands back the memory of columns already read; fresh pages cost far more.
    values, end = np.frombuffer(pa.allocate_buffer(8 * len(cells)), np.float64), 0
    is_typed = not is_text(cells) and is_numeric(cells)
    for chunk in cells.chunks:  # so that one odd cell slows only its neighbours
        piece = _floats(chunk) if is_typed else _parse_text(chunk.cast(pa.string()), decimal)
        values[end : (end := end + len(piece))] = piece
    return values


def _parse_text(text: pa.Array, decimal: str) -> np.ndarray:
    if decimal == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            text[:20].cast(pa.float64())  # a cast that fails on every cell is slow
            return _floats(text)
    values, is_plain = np.full(len(text), np.inf), _matches(text, _PLAIN[decimal])
    values[is_plain] = _floats(pc.replace_substring(text.filter(is_plain), ",", "."))
    rest, text = np.flatnonzero(~is_plain), _bare(text.filter(~is_plain))
    values[rest[pc.is_in(text.fill_null(""), _MISSING).to_numpy(zero_copy_only=False)]] = np.nan
    digits = text.filter(is_valid := _matches(text, _WRITTEN[decimal]))
    replacements = dict.fromkeys(f"{_OTHER_MARK[decimal]} '%", "") | {decimal: "."}
    for old, new in (replacements | _SUFFIXES).items():
        digits = pc.replace_substring(digits, old, new)
    values[rest[is_valid]] = _floats(digits)
    return values


def _bare(text: pa.Array) -> pa.Array:
    """Without currency, quotes, outer spaces and typographic forms."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKC")
        text = pc.replace_substring(pc.replace_substring(text, "\u2212", "-"), "\u2019", "'")
    text = pc.utf8_trim(pc.replace_substring_regex(text, _CURRENCY, ""), " \t\"'=")
    text = pc.ascii_lower(text)
    for old, new in (r"^\((.*)\)$", r"-\1"), ("^true$", "1"), ("^false$", "0"):
        text = pc.replace_substring_regex(text, old, new)
    return text


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def blank_codes(name: str, values: np.ndarray, options: ReadOptions, account: Account) -> None:
    stated = options.missing if isinstance(options.missing, tuple | list) else (options.missing,)
    try:
        codes = [float(code) for code in stated if code != "none"]
    except ValueError:
        raise InputError('data.missing must be a list of numbers, or "none".') from None
    if codes := codes if stated else _codes_in(values):
        is_code = np.isin(values.astype(np.float32), np.float32(codes))
        if is_code.any():
            shown = listed([f"{code:.10g}" for code in np.unique(values[is_code].round(3))])
            values[is_code] = np.nan
            hint = "" if stated else f"; {option('missing', 'none')} keeps them"
            account.note(
                f"{quoted(name)} has {is_code.sum():,} of {shown}, taken as missing{hint}."
            )


def _codes_in(values: np.ndarray) -> list[float]:
    """The usual codes that lie far from all else, or below 0 where nothing else does."""
    usual = _CODES.astype(np.float32)
    with np.errstate(over="ignore"):
        if not np.isin(np.float32([np.fmin.reduce(values), np.fmax.reduce(values)]), usual).any():
            return []
        rest = values[~np.isin(values.astype(np.float32), usual) & np.isfinite(values)]
    if not len(rest) or (low := rest.min()) == (high := rest.max()):
        return []
    is_far = (low - (high - low) > _CODES) | (high + 2 * (high - low) < _CODES)
    return _CODES[is_far | ((_CODES < 0) & (low >= 0))].tolist()
