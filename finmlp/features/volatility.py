"""Volatility."""

import numpy as np

from finmlp.data.prices import Prices
from finmlp.features.registry import Columns, feature
from finmlp.features.windows import Windows


@feature
def volatility(prices: Prices, windows: Windows = (5, 21, 63)) -> Columns:
    """Log of the root mean square return over each window, relative to the trailing volatility."""
    bars = prices.bars
    for window in windows:
        realised = np.sqrt((bars.returns**2).rolling(window).mean()).clip(lower=bars.volatility_floor)
        yield str(window), np.log(realised / bars.volatility)
