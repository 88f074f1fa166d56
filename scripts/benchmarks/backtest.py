"""`finmlp.backtest` beside warm vectorbt, from frames of weights and prices to an equity curve or its statistics."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import Timing, best_of
from finmlp.data.prices import Prices
from finmlp.trading.backtest import backtest

STOP, GOAL_PRICE = 0.02, 0.04


def run() -> Iterator[Timing]:
    """A wide market and a long one."""
    yield from _race("500 symbols x 5,000 bars", *_market(500, 5_000, "B", 0.01), goal=5)
    yield from _race("1 symbol x 1,000,000 bars", *_market(1, 1_000_000, "min", 0.0005), goal=2)


def _market(symbols: int, bars: int, frequency: str, volatility: float) -> tuple[pd.DataFrame, Prices]:
    """Random walks, and long-short weights that change on every bar, slowly enough that costs ruin nobody."""
    random = np.random.default_rng(0)
    dates = pd.date_range("2000-01-03", periods=bars, freq=frequency, name="date", unit="us")
    names = pd.Index([f"S{number:03}" for number in range(symbols)], name="symbol")
    close = 100 * pd.DataFrame(1 + random.normal(0, volatility, (bars, symbols)), dates, names).cumprod()
    open_ = close.shift().fillna(close)
    prices = Prices(
        close, open_, np.maximum(open_, close) * (1 + volatility), np.minimum(open_, close) / (1 + volatility)
    )
    phase = random.normal(0, volatility * 10, (bars, symbols)).cumsum(axis=0) + random.uniform(0, 7, symbols)
    return pd.DataFrame(0.9 * np.sin(phase) / symbols, dates, names), prices


def _race(size: str, weights: pd.DataFrame, prices: Prices, goal: float) -> Iterator[Timing]:
    from vectorbt import Portfolio

    symbols, orders = weights.shape[1], weights.shift()
    account: dict[str, Any] = {"group_by": True, "cash_sharing": True, "fees": 0.0005, "init_cash": 1e6, "freq": "D"}
    stops: dict[str, Any] = {"sl_stop": STOP, "tp_stop": GOAL_PRICE, "open": prices.open, "high": prices.high, "low": prices.low}
    entries = {"entries": orders > 0, "short_entries": orders < 0, "size": orders.abs() * 1e6, "size_type": "value"}

    def rebalanced() -> Any:
        return Portfolio.from_orders(prices.close, orders, size_type="targetpercent", **account)

    def stopped() -> Any:
        """vectorbt has stops only for entries and exits, so it makes no other trade and checks no band."""
        return Portfolio.from_signals(prices.close, **entries, **stops, **account)

    guards: dict[str, Any] = {"band": 0.05 / symbols, "stop_loss": STOP, "take_profit": GOAL_PRICE}
    np.testing.assert_allclose(backtest(weights, prices).equity, rebalanced().value() / 1e6, rtol=1e-6)
    races: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "equity": (lambda: backtest(weights, prices).equity, lambda: rebalanced().value()),
        "equity with band and stops": (lambda: backtest(weights, prices, **guards).equity, lambda: stopped().value()),
        "statistics": (lambda: backtest(weights, prices).metrics, lambda: rebalanced().stats()),
    }
    for work, (ours, theirs) in races.items():
        ours(), theirs()
        yield Timing(f"backtest, {size}: {work}", best_of(ours), "vectorbt", best_of(theirs), goal)
