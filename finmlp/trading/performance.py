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
    mean_excess, deviation, root_year = returns.mean() - risk_free, _deviation(returns), sqrt(periods_per_year)
    shortfall = np.minimum(returns - risk_free, 0)
    return {
        "total_return": float(equity[-1] - 1),
        "cagr": cagr,
        "volatility": deviation * root_year,
        "sharpe": ratio(mean_excess, deviation) * root_year,
        "sortino": ratio(mean_excess, sqrt(_dot(shortfall, shortfall) / len(returns))) * root_year,
        "calmar": ratio(cagr, -underwater.min()),
        "max_drawdown": float(underwater.min()),
        "longest_drawdown": int(np.diff(peaks).max() - 1),
    }


def relative(returns: Floats, benchmark: Floats, periods_per_year: float, risk_free: float = 0.0) -> dict[str, float]:
    """Alpha, beta and the information ratio against a benchmark's returns on the same bars."""
    centred, active = benchmark - benchmark.mean(), returns - benchmark
    spread = _dot(centred, centred)
    beta = _dot(centred, returns) / spread if sqrt(spread / len(returns)) > NO_SPREAD else nan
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
    centred = values - values.mean()
    return sqrt(_dot(centred, centred) / (len(values) - 1)) if len(values) > 1 else nan


def _dot(left: Floats, right: Floats) -> float:
    """Not through BLAS, whose last bits depend on the number of threads."""
    return float(np.einsum("i,i->", left, right))


def _compounded(growth: float, times: float) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.float64(growth) ** times - 1)
