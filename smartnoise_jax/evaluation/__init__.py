"""Metrics, baselines, the verdict, the backtest and the look-ahead audit."""
