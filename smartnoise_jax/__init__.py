"""Data-shaped noise, many seeds at once, and honest verdicts for noisy time series."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so the import is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
