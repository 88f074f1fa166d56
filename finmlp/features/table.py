"""The feature table: a row for each bar, and a float32 column for each input of the network."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from finmlp.config.section import Section, validate
from finmlp.data.prices import Prices
from finmlp.errors import ConfigError, DataError
from finmlp.features.columns import EXPECTED, columns_of, is_dated
from finmlp.features.defaults import default_features as default_features
from finmlp.features.memory import require_room
from finmlp.features.registry import FeatureList, FeatureSpec

BLOCK_ROWS = 2_048


class _Listed(Section):
    features: FeatureList


def build_features(prices: Prices, features: Sequence[Any] | None = None) -> pd.DataFrame:
    """The features of every bar, indexed by (date, symbol). `features` is a list as in a config, or the default set.

    A value that is not known, as in a warm-up, is NaN; none is infinite. `to_numpy()` gives the table's own
    C-contiguous float32 array.
    """
    if not isinstance(prices, Prices):
        raise DataError(f"expected Prices, but got {type(prices).__name__}. Pass it through finmlp.load_prices first.")
    specs = default_features(prices) if features is None else validate(_Listed, {"features": features}).features
    rows = _Rows(prices)
    with np.errstate(all="ignore"):
        plans = [_plan(spec, rows) for spec in specs]
        names = _unique(name for names, _ in plans for name in names)
        require_room(prices, len(names))
        values = _assemble((column for _, columns in plans for column in columns), len(prices.rows), len(names))
    return pd.DataFrame(values, prices.rows, names, copy=False)


class _Rows:
    """Picks the values of `prices.rows` out of frames."""

    def __init__(self, prices: Prices) -> None:
        self.prices = prices

    @cached_property
    def opening(self) -> Prices:
        """The first date alone, with every symbol."""
        fields: dict[str, Any] = {name: frame.iloc[:1] for name, frame in self.prices.fields.items()}
        outside = {name: frame.iloc[:1] for name, frame in self.prices.outside.items()}
        return replace(self.prices, **fields, outside=outside)

    @cached_property
    def _by_date(self) -> NDArray[np.int64]:
        dates, symbols = self.prices.rows.codes
        return np.asarray(symbols, dtype=np.int64) * len(self.prices.dates) + np.asarray(dates, dtype=np.int64)

    @cached_property
    def _by_bar(self) -> NDArray[np.int64]:
        bar = np.cumsum(self.prices.close.notna().to_numpy().T, axis=1) - 1
        bar += np.arange(len(bar))[:, None] * self.prices.bars.counts.max()
        return bar.take(self._by_date)

    def of(self, column: pd.DataFrame) -> NDArray[np.float32]:
        values: NDArray[np.float32] = np.ascontiguousarray(column.to_numpy().T, dtype=np.float32)
        values = values.take(self._by_date if is_dated(column) else self._by_bar)
        values[np.isinf(values)] = np.nan
        return values


def _plan(spec: FeatureSpec, rows: _Rows) -> tuple[list[str], Iterator[NDArray[np.float32]]]:
    """A feature's column names, and its values to come.

    One date is enough to name a built-in feature's columns, so the table is sized before the work is done.
    A plugin may need any amount of history, so it is computed at once.
    """
    if not any(spec.plugins()):
        names = [name for name, _ in columns_of(spec, rows.opening)]
        return names, (rows.of(column) for _, column in columns_of(spec, rows.prices))
    done: deque[tuple[str, NDArray[np.float32]]] = deque()
    for name, column in columns_of(spec, rows.prices):
        require_room(rows.prices, len(done) + 1)
        done.append((name, rows.of(column)))
    if not done:
        raise ConfigError(f"feature {spec.name!r} gave no columns. {EXPECTED}")
    return [name for name, _ in done], (done.popleft()[1] for _ in range(len(done)))


def _unique(names: Iterable[str]) -> list[str]:
    """The names, with #2, #3 and so on after any that came before."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return unique


def _assemble(columns: Iterable[NDArray[np.float32]], height: int, width: int) -> NDArray[np.float32]:
    """The columns side by side in C order.

    Writing down a column of a C-ordered array would sweep the whole table through the cache for each. So each block
    of rows is filled column after column, and then transposed where it lies.
    """
    whole, rest = divmod(height, BLOCK_ROWS)
    blocks = np.zeros((whole + 1, width, BLOCK_ROWS), dtype=np.float32)
    for place, values in enumerate(columns):
        blocks[:whole, place] = values[: height - rest].reshape(whole, BLOCK_ROWS)
        blocks[whole, place, :rest] = values[height - rest :]
    for block in blocks:
        block.reshape(BLOCK_ROWS, width)[:] = block.T.copy()
    return blocks.reshape(-1, width)[:height]
