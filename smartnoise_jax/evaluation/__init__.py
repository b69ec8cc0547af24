"""The verdict, the backtest, factor scores and the look-ahead audits."""
