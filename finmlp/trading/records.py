"""The arrays that the simulator's kernel reads and writes. They stand apart from it so as not to import Numba."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DUST = 1e-12
"""A weight this small is what rounding leaves of tranches that cancel out."""
NO_ORDER = -1

EXIT_REASONS = ("signal", "stop_loss", "take_profit", "delisted", "ruin", "open")
SIGNAL, STOP_LOSS, TAKE_PROFIT, DELISTING, RUIN, STILL_OPEN = range(len(EXIT_REASONS))

UNFILLED_REASONS = ("", "no bar", "not listed", "within band", "stopped out", "ruin", "data ended")
NO_BAR, NOT_LISTED, WITHIN_BAND, STOPPED_OUT, RUINED, DATA_ENDED = range(1, len(UNFILLED_REASONS))


def _record(floats: str, integers: str = "") -> np.dtype[np.void]:
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()], align=True)


ACCOUNT = _record(
    # Rates are for one bar, and a stop or a cap that is not set is infinite.
    "cost borrow_rate cash_rate margin_rate band stop_loss take_profit max_weight max_leverage cash traded",
    "delay at_open delist_after tranches bar trades",
)
HOLDING = _record(
    # `fresh` sums the stakes of the `fresh_bars` decisions since a stop. `ordered` is the bar of the waiting order.
    "shares price target fresh first_price average_price size cash_flow traded",
    "symbol missed ordered fresh_bars entry_bar",
)
TRADE = _record("entry_price exit_price size cash_flow traded", "symbol long entry_bar exit_bar reason")


def for_kernel(table: pd.DataFrame | Floats) -> Floats:
    """The one layout that the kernel is compiled for."""
    values = np.ascontiguousarray(table, dtype=float).view()
    values.flags.writeable = False
    return values


class Quotes(NamedTuple):
    """Prices as dates x symbols. `open`, `high` and `low` are read only for stops."""

    close: Floats
    fill: Floats
    open: Floats
    high: Floats
    low: Floats


class Decisions(NamedTuple):
    """Target weights as dates x symbols, NaN where there is no order.

    A target is its `scale` times the mean of the latest `stakes`, which lets a stop cancel them. A stake is NaN where
    nothing new was decided.
    """

    targets: Floats
    stakes: Floats
    scale: Floats


class Log(NamedTuple):
    """What happened, in units of the starting equity. The kernel skips the last four where they have no rows."""

    equity: Floats
    """At each close. It is at or below zero on the bar of a ruin, and zero afterwards."""
    traded: Floats
    financing: Floats
    trades: NDArray[Any]
    weights: Floats
    targets: Floats
    unfilled: NDArray[np.int8]
