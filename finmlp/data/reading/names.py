"""The symbol that a file's name gives to a table that names none."""

import re

_BOILERPLATE = (
    r"historical|history|historic|data|prices?|quotes?|stock|etf|daily|weekly|monthly|hourly|ohlcv?|export|copy"
    r"|dados|datos|hist[oó]ricos|historische|daten"
)
_NOISE = re.compile(rf"(?<![^\W_])(?:{_BOILERPLATE})+(?![^\W_])[ _-]*", re.IGNORECASE)
_INTERVAL = r"\d{1,3}(?:m|min|h|d|w|wk|mo)|[MHDW]\d{1,2}|[dwm]|part ?\d+"
_TAIL = re.compile(rf"(?:[ _-]+(?:{_INTERVAL})| ?\(\d+\))+$")


def symbol_from_name(stem: str, folder: str, years: tuple[int, int]) -> str:
    """A file's name without dates and words such as "history", so that AAPL_2020 and AAPL_2021 are one symbol.

    `years` are those of its first and last rows: any other number is part of the name, as in TSE_2002.
    """
    if partition := re.fullmatch(r"(?:symbol|ticker)=(.+)", folder, re.IGNORECASE):
        return partition[1]
    year = "|".join(str(year + slack) for year in years for slack in (0, 1))
    dated = rf"(?:\d\d-\d\d-)?(?:{year})(?:[-_.]?(?:\d\d|Q\d)){{0,4}}"
    if re.fullmatch(rf"{years[0]}(?:[-_]\d\d){{0,2}}", stem) and years[0] == years[1] and folder:
        return folder
    undated = re.sub(rf"(?<=.)[ _-]+(?:{dated})(?![^\W_]).*", "", stem)
    return _TAIL.sub("", without_boilerplate(undated)).strip(" _-") or undated


def without_boilerplate(name: str) -> str:
    """`name` less words such as "history". A word in capitals stays, since it may be a ticker, as DATA is."""
    return _NOISE.sub(lambda word: word[0] if word[0].isupper() else "", name).strip(" _-")
