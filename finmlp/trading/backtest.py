"""Backtests of a model's scores, and of anyone's signals."""

from typing import Any

import pandas as pd

from finmlp.config.backtest import BacktestConfig
from finmlp.data.prices import Prices
from finmlp.execution import Execution
from finmlp.trading.limits import rebalancing_dates
from finmlp.trading.result import BacktestResult
from finmlp.trading.simulator import Simulation, Tranches
from finmlp.trading.sizing import size


def backtest_scores(
    scores: pd.DataFrame,
    prices: Prices,
    execution: Execution,
    rules: BacktestConfig,
    *,
    horizon: int = 1,
    default_rule: str = "proportional",
    volatility: pd.DataFrame | None = None,
) -> BacktestResult:
    """Size and trade scores, which are as `target_weights` takes them. Only this way can a stop cancel tranches."""
    weights, tranches = size(
        scores, prices, execution, rules, horizon=horizon, default_rule=default_rule, volatility=volatility
    )
    return backtest_weights(weights, prices, execution, rules, tranches=tranches)


def backtest_weights(
    weights: pd.DataFrame,
    prices: Prices,
    execution: Execution,
    rules: BacktestConfig,
    *,
    tranches: Tranches | None = None,
    notes: Any = (),
) -> BacktestResult:
    """Trade weights that are already sized and capped, on a tail of `prices.dates`. NaN is no order."""
    if rules.rebalance is not None:
        weights = weights.ffill()[rebalancing_dates(weights.index, rules.rebalance)].reindex(weights.index)
    return BacktestResult(Simulation(weights, prices, execution, rules, tranches), notes)
