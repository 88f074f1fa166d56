"""What the built-in features share: the types of their settings, and sums over a symbol's last bars."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from finmlp.config.section import OneOrMore
from finmlp.data.bars import Bars

LONGEST = 1_000_000

Window = Annotated[int, Field(ge=1, le=LONGEST)]
Windows = Annotated[tuple[Window, ...], Field(min_length=1), OneOrMore]
Lag = Annotated[int, Field(ge=0, le=LONGEST)]
LagCount = Annotated[int, Field(ge=1, le=1_000)]


def change(level: pd.DataFrame, window: int) -> pd.DataFrame:
    """The simple return over the last `window` bars."""
    values = level.to_numpy()
    returns = np.empty_like(values)
    returns[:window] = np.nan
    np.divide(values[window:], values[:-window], out=returns[window:])
    returns -= 1
    return pd.DataFrame(returns, columns=level.columns, copy=False)


def per_volatility(move: pd.DataFrame, bars: Bars, window: int = 1) -> pd.DataFrame:
    """A return over `window` bars, in units of the volatility expected over that many."""
    return move / bars.volatility / np.sqrt(window)


def label(*parts: object, **options: object) -> str:
    """A column's label: its parts, then the name of each option that is on, with its value if that is a number."""
    chosen = (name if value is True else f"{name}{value}" for name, value in options.items() if value)
    return "_".join((*map(str, parts), *chosen))
