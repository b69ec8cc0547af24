"""Downloads bars into a folder that `--data` reads. Needs the `fetch` extra."""

from importlib.util import find_spec

if not all(find_spec(name) for name in ("ccxt", "requests", "tenacity", "yfinance")):
    raise ModuleNotFoundError("fetching needs an extra: pip install '.[fetch]' in your clone")
