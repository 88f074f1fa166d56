"""Statistics of a series of simple returns. Whatever the returns leave undefined is NaN."""

from math import nan, sqrt

import numpy as np
import pandas as pd

from finmlp.trading.records import Floats

NO_SPREAD = 1e-14
"""A deviation below this is rounding, and nothing is divided by it."""


def performance(returns: Floats, periods_per_year: float, risk_free: float = 0.0) -> dict[str, float]:
    """Growth and risk. `risk_free` is the rate for one bar."""
    equity = np.concatenate([[1.0], np.cumprod(1 + returns)])
    underwater = drawdown(equity)
    peaks = np.flatnonzero(np.append(underwater > -NO_SPREAD, True))
    cagr = _compounded(equity[-1], periods_per_year / len(returns))
    excess, root_year = returns - risk_free, sqrt(periods_per_year)
    return {
        "total_return": float(equity[-1] - 1),
        "cagr": cagr,
        "volatility": _deviation(returns) * root_year,
        "sharpe": ratio(excess.mean(), _deviation(excess)) * root_year,
        "sortino": ratio(excess.mean(), sqrt(np.mean(np.minimum(excess, 0) ** 2))) * root_year,
        "calmar": ratio(cagr, -underwater.min()),
        "max_drawdown": float(underwater.min()),
        "longest_drawdown": int(np.diff(peaks).max() - 1),
    }


def relative(returns: Floats, benchmark: Floats, periods_per_year: float, risk_free: float = 0.0) -> dict[str, float]:
    """Alpha, beta and the information ratio against a benchmark's returns on the same bars."""
    centred, active = benchmark - benchmark.mean(), returns - benchmark
    beta = float(np.mean(centred * returns) / np.mean(centred**2)) if _deviation(benchmark) > NO_SPREAD else nan
    alpha = returns.mean() - risk_free - beta * (benchmark.mean() - risk_free)
    return {
        "alpha": _compounded(1 + alpha, periods_per_year),
        "beta": beta,
        "information_ratio": ratio(active.mean(), _deviation(active)) * sqrt(periods_per_year),
    }


def drawdown(equity: Floats) -> Floats:
    """How far equity is below its highest value so far, as a negative fraction."""
    return equity / np.maximum.accumulate(equity) - 1


def compound_by(returns: pd.Series, period: str) -> pd.Series:
    """The return of each calendar `period`: "Y" or "M"."""
    return (1 + returns).groupby(returns.index.to_period(period)).prod() - 1


def ratio(above: float, below: float) -> float:
    """A quotient, or NaN where there is nothing to divide by."""
    return float(above / below) if below > NO_SPREAD else nan


def _deviation(values: Floats) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else nan


def _compounded(growth: float, times: float) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.float64(growth) ** times - 1)
