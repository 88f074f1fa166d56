import pandas as pd
import pytest

from finmlp import check_prices, load_prices, synthetic_market

PRICES = ["open", "high", "low", "close"]
DAY = 100


def found(table):
    return check_prices(load_prices(table)).to_frame()[["kind", "symbol", "date"]].to_numpy().tolist()


def scaled(table, factor, last=199):
    table.loc[DAY:last, PRICES] *= factor
    return table


@pytest.mark.parametrize("columns", [slice(None), ["date", "symbol", "close"]], ids=["bars", "closes"])
@pytest.mark.parametrize(
    ("factor", "last", "kind"),
    [
        (1 / 2, 199, "split"),
        (2 / 3, 199, "split"),
        (10, 199, "split"),
        (100, DAY, "bad tick"),
        (0.8, DAY + 1, "bad tick"),
    ],
)
def test_a_split_or_a_bad_tick_is_named_with_its_symbol_and_date(bars, columns, factor, last, kind):
    table = scaled(bars(), factor, last).loc[:, columns]
    assert found(table) == [[kind, "A", table["date"][DAY]]]


def test_both_returns_of_a_bad_tick_are_suspect_and_no_price_is_changed(bars):
    table = scaled(bars(), 100, DAY)
    prices = load_prices(table)
    suspect = check_prices(prices).suspect.stack()
    assert list(suspect.index[suspect]) == [(date, "A") for date in table["date"][DAY : DAY + 2]]
    assert prices.close["A"].tolist() == table["close"][:200].tolist()


def test_a_halving_on_heavy_volume_is_a_crash(bars):
    table = scaled(bars(), 0.5)
    table.loc[DAY, "volume"] *= 15
    assert found(table) == []


def test_a_true_rise_of_130_percent_is_left_alone(bars):
    table = scaled(bars(), 2.3)[["date", "symbol", "close"]]
    assert found(table) == []
    assert load_prices(table).returns["A"].max() == pytest.approx(1.3, abs=0.06)


def test_a_large_move_that_neither_volume_nor_range_bears_out_is_a_jump(bars):
    assert [row[0] for row in found(scaled(bars(), 0.58))] == ["jump"]


@pytest.mark.parametrize(("days", "last", "doubted"), [(9, 120, 0), (10, 120, 10), (10, 199, 9)])
def test_ten_equal_closes_are_stale(bars, days, last, doubted):
    table = bars()
    table.loc[last - days + 1 : last, PRICES] = table.loc[last - days + 1, PRICES].tolist()
    findings = check_prices(load_prices(table))
    assert findings.to_frame()["kind"].tolist() == ["stale"] * bool(doubted)
    assert findings.suspect.sum().to_dict() == {"A": doubted, "B": 0}


def test_impossible_ranges_are_counted(bars):
    table = bars()
    table.loc[[5, 9], ["high", "low"]] = table.loc[[5, 9], ["low", "high"]].to_numpy()
    table.loc[207, "open"] *= 2
    assert found(table) == [["high below low", "A", table["date"][5]], ["outside range", "B", table["date"][7]]]
    assert check_prices(load_prices(table)).summary()[0].startswith("2 bars with the high below the low")


def test_a_long_gap_is_named(bars):
    table = bars()
    assert found(table.drop(index=range(50, 90))) == [["gap", "A", table["date"][49]]]


def test_a_universe_in_which_nothing_ends_is_called_survivors(bars):
    table = bars("ABCDEFGHIJ", days=300)
    assert [row[0] for row in found(table)] == ["survivors"]
    assert found(table[:-100]) == []


def test_hundreds_of_faults_make_one_short_sentence(bars):
    table = bars([f"S{number}" for number in range(300)], days=60)
    table.loc[table["date"] > "2020-02-10", PRICES] /= 2
    findings = check_prices(load_prices(table))
    (sentence,) = findings.summary()
    assert sentence.startswith("300 likely unadjusted splits in 300 symbols") and len(sentence) < 300
    assert len(findings.to_frame()) == 300


def test_a_fat_tailed_market_is_clean():
    findings = check_prices(synthetic_market(symbols=30, bars=2_000).prices, survivors=False)
    assert not findings and findings.summary() == [] and not findings.suspect.any(axis=None)


def test_a_single_bar_can_be_checked():
    assert not check_prices(load_prices(pd.DataFrame({"date": ["2024-01-15"], "close": [5.0]})))
