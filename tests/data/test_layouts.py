"""One table of prices, written in random layouts, always reads back the same."""

import csv
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest

from finmlp import load_prices

FIELDS = ["open", "high", "low", "close", "volume"]
LANGUAGES = [
    "Date Ticker Open High Low Close Volume",
    "trade_date code open_price high_price low_price close_price vol",
    "<DATE> <TICKER> <OPEN> <HIGH> <LOW> <CLOSE> <VOL>",
    "Datum Symbol Eröffnung Hoch Tief Schlusskurs Volumen",
    "Fecha Símbolo Apertura Máximo Mínimo Cierre Volumen",
    "Data Simbolo Apertura Massimo Minimo Chiusura Volumi",
    "Date Symbole Ouverture Haut Bas Clôture Volume",
    "日期 股票代码 开盘 最高 最低 收盘 成交量",
]
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y"]
DATES += ["%Y-%m-%d 00:00:00+05:30", "%Y-%m-%dT00:00:00Z", "%Y年%m月%d日", "%d-%b-%y", "seconds", "milliseconds"]


@pytest.fixture(scope="module")
def table():
    generator, dates = np.random.default_rng(0), pd.bdate_range("2023-03-01", periods=25)
    parts = []
    for symbol, level in (("000858", 12), ("BRK-B", 1000), ("NA", 45_000)):
        close = level * np.exp(generator.normal(0, 0.02, len(dates)).cumsum())
        prices = pd.DataFrame({"open": close * 0.99, "high": close * 1.02, "low": close * 0.97, "close": close})
        volume = generator.integers(50, 900_000, len(dates)) * 10_000.0
        parts.append(prices.round(2).assign(date=dates, symbol=symbol, volume=volume))
    return (
        pd.concat(parts).drop(index=7).sort_values(["date", "symbol"], ignore_index=True)[["date", "symbol", *FIELDS]]
    )


def spelt(table, pick):
    """Every cell as text, in one random style."""
    mark = pick.choice(".,")
    group = pick.choice(["", " ", "'", "\u00a0", "," if mark == "." else "."])
    money, pattern = pick.choice(["{}", "{}", "${}", "{} €", "£{}", "USD {}"]), pick.choice(DATES)

    def number(value, places=2):
        return f"{value:,.{places}f}".translate({ord(","): group, ord("."): mark})

    def day(date):
        scale = {"seconds": 1, "milliseconds": 1000}.get(pattern)
        return str(int(date.timestamp()) * scale) if scale else date.strftime(pattern)

    volume = pick.choice([lambda v: number(v, 0), lambda v: f"{number(v / 1e6)}M", lambda v: f"{number(v / 1e3, 1)}K"])
    prices = {name: table[name].map(lambda value: money.format(number(value))) for name in FIELDS[:4]}
    return table.assign(**prices, date=table["date"].map(day), volume=table["volume"].map(volume))


def text_of(headers, rows, pick):
    rows = pick.choice([rows, rows[::-1], pick.sample(rows, len(rows))]) + pick.sample(rows, pick.choice([0, 0, 2]))
    for _ in range(pick.choice([0, 0, 3])):
        rows.insert(pick.randrange(len(rows)), pick.choice([[], [""] * len(headers[0])]))
    titles = pick.choice([[], [], [["Historical prices"], []], [["# exported 2024-05-01 by example.org"]]])
    text = io.StringIO()
    quoting = pick.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        text, delimiter=pick.choice(",;\t|"), quoting=quoting, lineterminator=pick.choice(["\n", "\r\n"])
    )
    writer.writerows([*titles, *headers, *rows, *pick.choice([[], [], [[], ["Source: the exchange"]]])])
    return pick.choice(["", "\ufeff"]) + text.getvalue()


def files_of(table, pick):
    cells, case = spelt(table, pick), pick.choice([str, str.lower, str.upper])
    names = dict(zip(table.columns, map(case, pick.choice(LANGUAGES).split()), strict=True))
    shape, order = pick.choice(["long", "folder", "two headers"]), pick.sample(list(names), len(names))
    if shape == "two headers":
        wide = cells.pivot(index="date", columns="symbol").fillna("")
        headers = [["Price", *(names[field] for field, _ in wide)], ["Ticker", *(symbol for _, symbol in wide)]]
        return {"all": text_of([*headers, ["Date"] + [""] * wide.shape[1]], wide.reset_index().values.tolist(), pick)}
    parts = {"all": cells} if shape == "long" else dict(list(cells.groupby("symbol")))
    order = [name for name in order if name != "symbol" or shape == "long"]
    headers = [[names[name] for name in order]]
    return {stem: text_of(headers, part[order].values.tolist(), pick) for stem, part in parts.items()}


@pytest.mark.parametrize("seeds", [range(start, start + 20) for start in range(0, 100, 20)], ids=str)
def test_any_layout_reads_back_the_same(table, tmp_path, seeds):
    for seed in seeds:
        pick, folder = random.Random(seed), tmp_path / str(seed)
        folder.mkdir()
        suffix, pack = pick.choice([(".csv", bytes), (".txt", bytes), (".csv.gz", gzip.compress)])
        for stem, text in files_of(table, pick).items():
            (folder / f"{stem}{suffix}").write_bytes(pack(text.encode()))
        pd.testing.assert_frame_equal(load_prices(folder).to_frame(), table, check_exact=True, obj=f"seed {seed}")
