"""CSV in which symbols stay text when a spreadsheet opens it."""

import re
from pathlib import Path

import pandas as pd

from finmlp.files import write_text

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_FORMULA = r"\s*[=+\-@#].*|[\t\r'].*"
_NUMBER_OR_DATE = rf"(?=.*\d)([\W\d]|{_MONTH}|(?<=[\d.])e(?=[+-]?\d)|(?<=\d) ?[ap]m$)+"
_CONVERTED = re.compile(rf"{_FORMULA}|{_NUMBER_OR_DATE}|true|false", re.IGNORECASE | re.DOTALL)


def as_text(symbol: str) -> str:
    """The symbol, after an apostrophe if a spreadsheet would take it for a formula, a number, a date or a truth."""
    return f"'{symbol}" if _CONVERTED.fullmatch(symbol) else symbol


def to_csv(table: pd.DataFrame) -> str:
    """The columns of `table` as CSV, with its `symbol` column kept as text."""
    if "symbol" in table:
        table = table.assign(symbol=table["symbol"].map({name: as_text(name) for name in table["symbol"].unique()}))
    return str(table.to_csv(index=False, lineterminator="\n"))


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write `to_csv(table)`, whole or not at all."""
    write_text(path, to_csv(table))
