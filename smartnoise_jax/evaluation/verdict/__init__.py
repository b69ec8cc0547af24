"""Is this gain real? Differences between arms, with intervals that cover seeds and time."""

from smartnoise_jax.evaluation.verdict.comparison import compare
from smartnoise_jax.evaluation.verdict.findings import Difference, Verdict
from smartnoise_jax.evaluation.verdict.pairs import default_pairs

__all__ = ["Difference", "Verdict", "compare", "default_pairs"]
