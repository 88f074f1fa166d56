"""Returns and trends."""

from finmlp.data.prices import Prices
from finmlp.features.registry import Columns, feature
from finmlp.features.windows import Lag, LagCount, Windows, change, label, per_volatility


@feature
def returns(prices: Prices, lags: LagCount = 5, scaled: bool = True) -> Columns:
    """The last `lags` one-bar returns, from lag 0, the bar that has just closed."""
    bars = prices.bars
    for lag in range(lags):
        move = bars.returns.shift(lag)
        yield label(f"lag{lag}", raw=not scaled), move / bars.volatility if scaled else move


@feature
def momentum(prices: Prices, windows: Windows = (21, 63, 252), skip: Lag = 0, scaled: bool = True) -> Columns:
    """Cumulative return over each window, leaving out its last `skip` bars."""
    bars = prices.bars
    for window in windows:
        move = change(bars.close, window - skip).shift(skip)
        yield label(window, skip=skip, raw=not scaled), per_volatility(move, bars, window - skip) if scaled else move
