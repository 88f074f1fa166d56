"""Longer bars from shorter ones, each stamped at the end of its period."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from finmlp.config.spans import Span
from finmlp.data.calendar import DAY, bar_length, days_a_week
from finmlp.data.prices import Prices
from finmlp.errors import DataError

_LENGTHS = {"min": DAY / 1440, "h": DAY / 24, "d": DAY, "w": 7 * DAY, "mo": 30.5 * DAY, "y": 365.25 * DAY}
_COMBINED = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def resample(prices: Prices, period: Span, zone: str | None = None) -> Prices:
    """Bars of one `period` each, less an unfinished last one. Bars that are so long already stay as they are.

    With a `zone`, the prices' times are in UTC and days are that zone's.
    """
    dates = prices.dates
    if zone and period.unit not in ("min", "h"):
        dates = dates.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    length, bar = period.count * _LENGTHS[period.unit], bar_length(dates)
    if bar > 1.2 * length:
        raise DataError(
            f"data.resample: the bars are {prices.calendar.size}, longer than {period}. Remove the setting."
        )
    stamps = _period_ends(dates, period)
    if bar > 0.8 * length and stamps.is_unique:
        return prices
    rows = len(dates) if _finished(dates, stamps[-1], length) else stamps.searchsorted(stamps[-1])
    if not rows:
        raise DataError(f"data.resample: the prices do not cover one whole bar of {period}. Choose a shorter one.")

    frames = prices.fields
    if prices.open is not None:  # or a later bar's open would pass for the period's
        frames["open"] = prices.open.fillna(prices.close)
    fields: dict[str, Any] = {
        name: getattr(frame[:rows].groupby(stamps[:rows]), _COMBINED[name])(min_count=1)
        for name, frame in frames.items()
    }
    outside = {name: frame[:rows].groupby(stamps[:rows]).last(skipna=False) for name, frame in prices.outside.items()}
    return replace(prices, **fields, outside=outside, stated_periods_per_year=None)


def _period_ends(dates: pd.DatetimeIndex, period: Span) -> pd.DatetimeIndex:
    """The calendar's end of each date's period, which no later bar can move: a time within a day, else a date."""
    if period.unit in ("min", "h"):
        length = period.count * _LENGTHS[period.unit]
        return (dates.floor(length) + length).as_unit("us")
    days = dates.normalize()
    if period.unit == "w":
        last_weekday = 4 if days_a_week(dates) <= 5 else 6
        return (days + pd.to_timedelta((last_weekday - days.day_of_week) % 7, "D")).as_unit("us")
    if period.unit == "d":
        return days
    months = period.count * (12 if period.unit == "y" else 1)
    following = (days.to_numpy().astype("M8[M]").astype(int) // months + 1) * months
    return pd.DatetimeIndex(following.astype("M8[M]") - np.timedelta64(1, "D"), name="date").as_unit("us")


def _finished(dates: pd.DatetimeIndex, end: pd.Timestamp, length: pd.Timedelta) -> bool:
    """Whether the last bar is the last that its period would have."""
    last, bar = dates[-1], bar_length(dates)
    today = last.normalize()
    day_is_over = True
    if bar < 0.9 * DAY:
        earlier = dates[dates < today]
        day_is_over = last + bar >= today + DAY or last - today >= (earlier - earlier.normalize()).max()
    if length < DAY:
        return bool(last + bar >= end or day_is_over)
    days_left = pd.date_range(today + DAY, end)
    return bool(day_is_over and not (days_left.day_of_week < max(days_a_week(dates), 5)).any())
