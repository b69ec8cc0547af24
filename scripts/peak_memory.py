"""The most memory that a process has held, for the scripts that time things."""

import resource
import sys


def peak_gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
