"""Joining newer prices onto a run's own, so that a file of the last few days is enough to predict from."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from finmlp.data.prices import Prices, show_date
from finmlp.errors import DataError, listing

SAME_SERIES = 0.02
"""Two files hold one series if the ratio of their closes typically moves by less than this share of its returns."""

log = logging.getLogger(__name__)


def spliced(old: Prices, new: Prices) -> Prices:
    """`new`, with each symbol's earlier history taken from `old` and rescaled to meet it.

    Each split or dividend rescales all past prices, so the two must share a bar: without one, the join could be a
    false return.
    """
    new = _named_as(old, new)
    shared = old.symbols.intersection(new.symbols)
    if shared.empty:
        raise DataError(f"the new prices have {listing(new.symbols, 5)}, and the run has {listing(old.symbols, 5)}.")
    if _bar_length(new) and not 0.4 < _bar_length(new) / _bar_length(old) < 2.5:
        raise DataError(
            f"the new prices' bars are not the size of the run's {old.calendar.size} ones. Give the same size."
        )
    dates, symbols = old.dates.union(new.dates), old.symbols.union(new.symbols)
    dates = dates[dates <= new.dates[-1]]

    def aligned(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.reindex(index=dates, columns=symbols)

    ratio = aligned(new.close) / aligned(old.close)
    if apart := [symbol for symbol in shared if ratio[symbol].isna().all()]:
        raise DataError(
            f"the new prices of {listing(apart, 5)} share no date with the run's, which end on {show_date(old.dates[-1])},"
            " so a split or dividend in between would pass for a return. Give prices from that date or earlier."
        )
    live = old.symbols[old.close.iloc[-1].notna()]
    if len(absent := live.difference(new.symbols)):
        log.warning(f"The new prices lack {listing(absent, 5)}, which will count as delisted.")

    factor = ratio.bfill().iloc[0].fillna(1.0)
    # Nothing from before a symbol's first bar in the run is taken: features would start from another warm-up.
    from_new = ratio.notna().cummax() | ~symbols.isin(old.symbols)
    fields: dict[str, Any] = {
        name: aligned(new.fields[name]).where(from_new, aligned(frame) * factor ** (-1 if name == "volume" else 1))
        for name, frame in old.fields.items()
        if name in new.fields
    }
    outside = {
        name: aligned(frame).where(from_new, aligned(old.outside.get(name, frame)))
        for name, frame in new.outside.items()
    }
    traded = fields["close"].notna().any(axis=1)
    fields, outside = ({name: frame[traded] for name, frame in frames.items()} for frames in (fields, outside))
    return replace(old, **dict.fromkeys(old.fields) | fields, outside=outside)


def _named_as(old: Prices, new: Prices) -> Prices:
    """A file of one series is named for the file, so today's download may be yesterday's series under another name."""
    if len(old.symbols) > 1 or len(new.symbols) > 1 or old.symbols.equals(new.symbols):
        return new
    both = np.log(pd.concat([old.close, new.close], axis=1, join="inner")).to_numpy()
    apart = np.abs(np.diff(both[:, 0] - both[:, 1]) if len(both) > 1 else both[:, 0] - both[:, 1])
    if not len(both) or np.median(apart) > SAME_SERIES * np.nanmean(np.abs(old.returns.to_numpy())):
        return new
    fields: dict[str, Any] = {name: frame.set_axis(old.symbols, axis=1) for name, frame in new.fields.items()}
    return replace(
        new, **fields, outside={name: frame.set_axis(old.symbols, axis=1) for name, frame in new.outside.items()}
    )


def _bar_length(prices: Prices) -> float:
    """In seconds, or 0 where there are too few bars to tell."""
    return float(np.quantile(np.diff(prices.dates) / np.timedelta64(1, "s"), 0.25)) if len(prices.dates) > 4 else 0.0
