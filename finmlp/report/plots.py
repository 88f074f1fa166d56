"""Every plot of the report, as a function that returns a matplotlib figure."""

from finmlp.report.model_plots import calibration, confusion, deciles, folds, learning_curves, return_by_fold
from finmlp.report.trading_plots import (
    drawdown,
    equity,
    monthly_returns,
    profit_by_symbol,
    rolling_sharpe,
    sharpe_by_cost,
    sharpe_by_regime,
)

__all__ = [
    "calibration",
    "confusion",
    "deciles",
    "drawdown",
    "equity",
    "folds",
    "learning_curves",
    "monthly_returns",
    "profit_by_symbol",
    "return_by_fold",
    "rolling_sharpe",
    "sharpe_by_cost",
    "sharpe_by_regime",
]
