import numpy as np
import pandas as pd
import pytest

from finmlp import DataError, load_prices


@pytest.fixture
def write(tmp_path):
    """Writes text to a file, and gives its path."""

    def to(text, name="X.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return to


@pytest.fixture
def refusal():
    """The message with which a source is refused."""

    def of(source=None, **settings):
        with pytest.raises(DataError) as caught:
            load_prices(source, **settings)
        return str(caught.value)

    return of


@pytest.fixture
def bars():
    """A long table of calm daily bars, with 1% moves."""

    def make(symbols="AB", days=200, seed=0, dates=None):
        random = np.random.default_rng(seed)
        dates = pd.bdate_range("2020-01-01", periods=days) if dates is None else dates
        tables = []
        for symbol in symbols:
            close = 100 * np.exp(random.normal(0, 0.01, len(dates)).cumsum())
            columns = {"open": close * 0.998, "high": close * 1.006, "low": close * 0.993, "close": close}
            volume = random.integers(800_000, 1_200_000, len(dates)).astype(float)
            tables.append(pd.DataFrame({"date": dates, "symbol": symbol, **columns, "volume": volume}))
        return pd.concat(tables, ignore_index=True)

    return make
