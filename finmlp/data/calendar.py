"""Bar size and periods a year, inferred from the first bars only, so that later data never changes them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

BarSize = Literal["intraday", "daily", "weekly", "monthly"]
FIRST_BARS = 30


@dataclass(frozen=True)
class Calendar:
    """How often bars come."""

    size: BarSize
    periods_per_year: float


def infer_calendar(dates: pd.DatetimeIndex) -> Calendar:
    """The calendar that the first of `dates` keep."""
    first = dates[:FIRST_BARS]
    days = float(np.median(np.diff(first) / np.timedelta64(1, "D"))) if len(first) > 1 else 1.0
    if days > 20:
        return Calendar("monthly", 12)
    if days > 4:
        return Calendar("weekly", 52)
    opening = dates[dates < dates[0].normalize() + pd.Timedelta(days=14)] if days < 0.9 else first
    days_a_year = 365 if opening.dayofweek.nunique() == 7 else 252
    if days >= 0.9:
        return Calendar("daily", days_a_year)
    return Calendar("intraday", days_a_year * float(opening.normalize().value_counts().median()))
