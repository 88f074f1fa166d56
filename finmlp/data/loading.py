"""From a source and the `data` settings to Prices."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from finmlp.config.data import DataConfig
from finmlp.config.section import validate
from finmlp.data.prices import FIELDS, Prices
from finmlp.data.selection import select
from finmlp.data.store import is_saved, read_saved
from finmlp.data.synthetic import synthetic_market
from finmlp.errors import ConfigError
from finmlp.execution import Fill

PriceSource = Any


def load_prices(source: PriceSource | None = None, **settings: Any) -> Prices:
    """Adjusted prices from a file or a DataFrame. `settings` are the keys of the config's `data` section."""
    return load_data(validate(DataConfig, settings, under=("data",)), prices=source)


def load_data(config: DataConfig, fill: Fill = "next_close", prices: PriceSource | None = None) -> Prices:
    """The prices that `config` describes. `prices` takes the place of its source."""
    if prices is None and config.synthetic:
        prices = synthetic_market(**config.synthetic.model_dump(), fill=fill).prices
    if prices is None and not config.path:
        raise ConfigError("data: there are no prices. Set data.path, data.yahoo or data.synthetic.")
    loaded = _read(config.path[0] if prices is None and config.path else prices)
    if config.joined:
        loaded = replace(loaded, outside=read_saved(config.joined))
    if config.periods_per_year:
        loaded = replace(loaded, stated_periods_per_year=config.periods_per_year)
    return select(loaded, config)


def _read(source: Any) -> Prices:
    if isinstance(source, Prices):
        return source
    if isinstance(source, str | Path):
        path = Path(source)
        if is_saved(path):
            return Prices(**read_saved(path))
        source = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    table = pd.DataFrame(source)
    table = table.rename_axis("date").reset_index() if isinstance(table.index, pd.DatetimeIndex) else table
    known = {name: str(name).lower().replace(" ", "_") for name in table}
    table = table.rename(columns={k: v for k, v in known.items() if v in (*FIELDS, "date", "symbol", "adj_close")})
    table["date"] = pd.to_datetime(table["date"]).dt.as_unit("us")
    if "close" not in table:
        table = table.melt("date", var_name="symbol", value_name="close")
    if "symbol" not in table:
        table["symbol"] = "series"
    if "adj_close" in table:
        factor = table["adj_close"] / table["close"]
        table = table.assign(**{name: table[name] * factor for name in FIELDS[:4] if name in table})
    wide = table.dropna(subset="close").set_index(["date", "symbol"])
    return Prices(**{name: wide[name].astype(float).unstack() for name in FIELDS if name in wide})
