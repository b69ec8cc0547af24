"""What the audit finds of known leaks in the S&P 500's closes, as Markdown."""

from collections.abc import Callable
from typing import Any

from arch.data import sp500

import smartnoise_jax as sn

TRAIN, TEST = 3500, 4250  # the rows at which the training period ends and the test begins
LEAKS: dict[str, Callable[[Any], Any]] = {
    "`close.shift(-1)`": lambda close: close.shift(-1),
    "Centred mean of 11 rows": lambda close: close.rolling(11, center=True).mean(),
    "`leaky_wavelet_denoise`": sn.leaky_wavelet_denoise,
    "`leaky_per_split_wavelet_denoise`": lambda close: sn.leaky_per_split_wavelet_denoise(
        close, [TRAIN, TEST]
    ),
    "`leaky_train_threshold_wavelet_denoise`": lambda close: (
        sn.leaky_train_threshold_wavelet_denoise(close, TRAIN)
    ),
    "Whole-series z-score": lambda close: (close - close.mean()) / close.std(),
    "`wavelet_denoise`": sn.wavelet_denoise,
}


def main() -> None:
    close = sp500.load()["Close"]
    print("| Feature | Reach | Accuracy | Without the leak |\n|---|---|---|---|")
    for name, function in LEAKS.items():
        start = TRAIN if "train_threshold" in name else 0
        found = sn.audit_lookahead(function, close, prices=close, start=start)
        worth = found.worth
        shares = f"{worth.with_leak:.1%} | {worth.without_leak:.1%}" if worth else "no leak |"
        print(f"| {name} | {found.reach:,} | {shares} |")


if __name__ == "__main__":
    main()
