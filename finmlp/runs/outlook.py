"""Today's forecasts and target weights from a finished run."""

import logging
from collections.abc import Sequence
from typing import Any

import pandas as pd

from finmlp.config.data import Duration
from finmlp.config.loading import load_config, only_sections
from finmlp.config.section import Section, validate
from finmlp.config.spans import Span
from finmlp.data.loading import load_data
from finmlp.data.prices import Prices, show_date
from finmlp.errors import DataError, RunError
from finmlp.plan import Plan
from finmlp.runs.run import Run
from finmlp.runs.splice import spliced
from finmlp.runs.strategy import forecasts_on, weights_of

CLOSED_FOR = pd.Timedelta(days=4)  # a long weekend

log = logging.getLogger(__name__)


class _Limits(Section):
    max_age: Duration | None


def outlook(
    run: Run,
    data: Any,
    refresh: bool,
    overrides: Sequence[str],
    max_age: str | None,
    capital: float | None,
    holdings: Any,
) -> pd.DataFrame:
    """See `Run.predict`."""
    if run.signals:
        raise RunError(f"{run.path} is a backtest of outside signals, and has no model. Give a trained run.")
    only_sections(overrides, "data", "backtest")
    limit = validate(_Limits, {"max_age": max_age}).max_age
    config = load_config(run.config, overrides, saved=True)
    fresh = data is not None or refresh or config.data != run.config.data
    prices = spliced(run.prices, _newer_prices(run, data, overrides)) if fresh else run.prices
    plan, last = Plan(config, prices), prices.dates[-1]
    _check_age(prices, limit)
    forecasts = forecasts_on(run, prices)
    if forecasts.empty:
        first = show_date(run.predictions["date"].min())
        raise DataError(
            f"the prices end on {show_date(last)}, and the run's forecasts start on {first}. Give later ones."
        )

    listed_since = prices.dates[max(len(prices.dates) - plan.execution.delist_after, 0)]
    table = forecasts[forecasts["date"] >= listed_since].drop_duplicates("symbol", keep="last").drop(columns="scale")
    table = table.set_index("symbol").sort_index()
    table["weight"] = weights_of(plan, forecasts).iloc[-1]
    table["close"] = prices.close.ffill().iloc[-1]
    starts = pd.to_datetime([fold["test_start"] for fold in run.metrics["folds"]], format="ISO8601")
    return table.assign(
        **plan.target.implied(table),
        data_date=last,
        trade_at=config.fill,
        model_age_days=(last - starts[starts <= last].max()).days,
    ).reset_index()


def _check_age(prices: Prices, limit: Span | None) -> None:
    now, last = pd.Timestamp.now("UTC").tz_localize(None), prices.dates[-1]
    # A bar with only a date closes some time that day.
    closed = last if prices.calendar.size == "intraday" else last + pd.Timedelta(days=1)
    stale = f"the prices end on {show_date(last)}, {(now - last).days:,} days ago"
    advice = "Pass newer prices with --data, or read the source again with --refresh."
    if limit and closed + limit.offset() < now:
        raise DataError(f"{stale}, which is past --max-age {limit}. {advice}")
    if now - closed > CLOSED_FOR + pd.Timedelta(days=365) / prices.periods_per_year:
        log.warning(f"These forecasts are stale: {stale}. {advice}")


def _newer_prices(run: Run, data: Any, overrides: Sequence[str]) -> Prices:
    """Read as the study's prices were, but to their end."""
    source = run.manifest["source"] | {"end": None}
    config = load_config({"data": source}, [each for each in overrides if each.strip().startswith("data")]).data
    if data is None and not (config.path or config.yahoo or config.synthetic):
        raise RunError(
            f"{run.path} was trained on prices given from Python, so there is nothing to refresh. Pass --data."
        )
    return load_data(config, run.config.fill, data)
