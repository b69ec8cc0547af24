import sys

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.cli.main import main

FEATURES = """
import numpy as np

def causal(bars):
    return bars.groupby("symbol").close.pct_change()

def leaky(bars):
    return {"\\x1b[red]next": bars.groupby("symbol").close.shift(-1)}

def noisy(bars):
    return np.random.default_rng().normal(size=len(bars))

def broken(bars):
    return bars["Close"]

def quits(bars):
    raise SystemExit(0)

if __name__ == "__main__":
    raise RuntimeError("a script's main part must not run")
"""
WAVELETS = "--fn=smartnoise_jax.data.wavelet"


@pytest.fixture
def audit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_features.py").write_text(FEATURES)
    close = 100 + np.random.default_rng(0).normal(size=400).cumsum()
    bars = pd.DataFrame({"timestamp": pd.date_range("2020", periods=400), "close": close})
    bars.to_csv("bars.csv", index=False)

    def run(*arguments):
        try:
            main(["audit", "--data=bars.csv", *arguments])
        except SystemExit as stop:
            return stop.code, "".join(capsys.readouterr())
        return 0, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--fn=my_features.py:causal"], 0, "No look-ahead"),
        (["--fn=my_features:causal"], 0, "No look-ahead"),
        (["--fn=my_features.py:leaky"], 1, "[red]next' sees 1 row ahead. With the leak"),
        (["--fn=my_features.py:noisy"], 3, "not deterministic"),
        ([f"{WAVELETS}:wavelet_denoise", "--column=close"], 0, "No look-ahead"),
        ([f"{WAVELETS}:leaky_wavelet_denoise"], 1, "'close' sees"),
        ([f"{WAVELETS}:wavelet_denoise", "--column=price"], 2, "no column 'price'"),
        (["--fn=my_features.py:broken"], 2, "KeyError('Close')"),
        (["--fn=my_features.py:quits"], 2, "SystemExit"),
        (["--fn=my_features.py:absent"], 2, "no function 'absent'"),
        (["--fn=absent.py:causal"], 2, "No such file"),
        (["--fn=absent:causal"], 2, "No module named"),
        (["--fn=my_features.py"], 2, "FILE.py:FUNCTION"),
        ([], 2, "--fn is needed"),
    ],
)
def test_status_and_message(audit, arguments, status, text):
    code, output = audit(*arguments)
    assert code == status
    assert text in output and "\x1b" not in output
