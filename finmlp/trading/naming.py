"""What files of signals and of holdings share: their symbols' spelling, and the keys that their errors name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from finmlp.config.data import Reading
from finmlp.errors import FinmlpError

_READING_KEY = re.compile(rf"\bdata\.(?=(?:{'|'.join(Reading.model_fields)})\b)")


def spelled_as(names: pd.Index, symbols: pd.Index) -> pd.Index:
    """`names`, with those that differ from one of `symbols` only in case spelled as it is."""
    listed = symbols.tolist()
    exact, spelling = set(listed), {symbol.upper(): symbol for symbol in listed}
    return pd.Index([name if name in exact else spelling.get(name.upper(), name) for name in names.tolist()], dtype=str)


@contextmanager
def keys_under(section: str) -> Iterator[None]:
    """Make the reader's advice name `section`'s keys, since those of `data` would change how the prices are read."""
    try:
        yield
    except FinmlpError as error:
        raise type(error)(_READING_KEY.sub(f"{section}.", str(error))) from None
