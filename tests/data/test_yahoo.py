"""yfinance's own parser, on a session that answers from memory."""

import json
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest
import requests
import yfinance
from yfinance.data import SingletonMeta, YfData

from finmlp import load_prices
from finmlp.data import yahoo

NEW_YORK = "America/New_York"
UNKNOWN = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data found"}}}


class FakeYahoo(requests.Session):
    def __init__(self):
        super().__init__()
        self.trust_env = False
        self.charts, self.asked, self.waits = {}, [], []
        self.offline, self.limited_for = False, 0
        self.now = pd.Timestamp("2024-01-19 23:00")

    def send(self, request, **options):
        if self.offline:
            raise requests.ConnectionError("offline")
        status, body = 200, "crumb"
        if "/finance/" in request.url:
            self.asked.append(symbol := unquote(urlparse(request.url).path.rpartition("/")[2]))
            status, body = 200 if symbol in self.charts else 404, json.dumps(self.charts.get(symbol, UNKNOWN))
            if len(self.waits) < self.limited_for:
                status, body = 429, "Too Many Requests"
        response = requests.Response()
        response.status_code, response._content, response.url, response.request = (
            status,
            body.encode(),
            request.url,
            request,
        )
        return response


def chart(closes, start="2024-01-16 09:30", step="B", zone=NEW_YORK, factor=1.0, interval="1d"):
    stamps = pd.date_range(start, periods=len(closes), freq=step, tz=zone)
    day = stamps[-1].normalize()
    session = {"start": int(day.timestamp()) + 34_200, "end": int(day.timestamp()) + 57_600, "gmtoffset": 0}
    meta = {
        "currency": "USD",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": zone,
        "regularMarketTime": int(stamps[-1].timestamp()),
        "priceHint": 2,
        "dataGranularity": interval,
        "validRanges": ["1d", "max"],
        "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), session | {"timezone": "X"}),
    }
    quote = dict.fromkeys(("open", "high", "low", "close"), closes) | {"volume": [100] * len(closes)}
    indicators = {"quote": [quote], "adjclose": [{"adjclose": [close and close * factor for close in closes]}]}
    result = {"meta": meta, "timestamp": [int(stamp.timestamp()) for stamp in stamps], "indicators": indicators}
    return {"chart": {"result": [result], "error": None}}


@pytest.fixture
def service(tmp_path, monkeypatch):
    fake = FakeYahoo()
    monkeypatch.setattr(SingletonMeta, "_instances", {})
    monkeypatch.setattr(yfinance.data, "new_session", lambda: fake)
    YfData(session=fake)
    yfinance.set_tz_cache_location(str(tmp_path / "yfinance"))
    monkeypatch.setattr(yahoo, "_now", lambda: fake.now)
    monkeypatch.setattr(yahoo, "sleep", fake.waits.append)
    fake.charts["SPY"] = chart([10, 11, 12, 13])
    fake.settings = {"yahoo": ["SPY"], "cache": tmp_path / "cache"}
    fake.load = lambda **settings: load_prices(**fake.settings | settings)
    return fake


def test_bars_are_adjusted_and_filed_under_each_exchanges_date(service):
    service.charts["BHP.AX"] = chart([20, None, 24], "2024-01-16 10:00", zone="Australia/Sydney", factor=0.5)
    prices = service.load(yahoo=["SPY", "BHP.AX"], start="2024-01-16", end="2024-01-18")
    assert prices.high["BHP.AX"].dropna().to_dict() == {pd.Timestamp("2024-01-16"): 10, pd.Timestamp("2024-01-18"): 12}
    assert prices.close["SPY"].tolist() == [10, 11, 12]


def test_a_bar_whose_session_is_still_open_is_left_out_until_it_closes(service):
    service.now = pd.Timestamp("2024-01-19 18:00")
    assert service.load().close["SPY"].tolist() == [10, 11, 12]
    service.now = pd.Timestamp("2024-01-19 21:30")
    assert service.load().close["SPY"].tolist() == [10, 11, 12, 13]


def test_an_unfinished_hour_is_left_out_and_times_are_in_utc(service):
    service.charts["SPY"] = chart([10, 11, 12], "2024-01-19 09:30", "h", interval="1h")
    service.now = pd.Timestamp("2024-01-19 17:00")
    assert list(service.load(interval="1h").dates) == list(pd.to_datetime(["2024-01-19 14:30", "2024-01-19 15:30"]))


def test_weekly_bars_are_finished_ones_stamped_on_friday(service):
    service.charts["SPY"] = chart(list(range(1, 13)), "2024-01-01 09:30")
    close = service.load(interval="1wk").close["SPY"]
    assert close.to_dict() == {pd.Timestamp("2024-01-05"): 5, pd.Timestamp("2024-01-12"): 10}


@pytest.mark.parametrize(("now", "settings"), [("2024-01-22 15:00", {}), ("2025-01-01", {"end": "2024-01-18"})])
def test_a_cache_that_is_up_to_date_needs_no_network(service, caplog, now, settings):
    first = service.load(**settings)
    service.now, service.asked = pd.Timestamp(now), []
    assert service.load(**settings).close.equals(first.close)
    assert not service.asked and not caplog.records


def test_a_readjusted_history_replaces_the_cache_whole(service):
    service.load()
    service.now, service.charts["SPY"] = pd.Timestamp("2024-01-22 23:00"), chart([5, 5.5, 6, 6.5, 7])
    assert service.load().close["SPY"].tolist() == [5, 5.5, 6, 6.5, 7]
    assert [path.name for path in service.settings["cache"].iterdir()] == ["SPY.1d.parquet"]


def test_offline_a_stale_cache_is_used_with_a_warning_that_gives_its_last_date(service, caplog, refusal):
    service.load()
    service.now, service.offline = pd.Timestamp("2024-03-01"), True
    assert len(service.load().dates) == 4 and "SPY (to 2024-01-19)" in caplog.text
    assert "QQQ: Yahoo did not answer" in refusal(**service.settings | {"yahoo": "QQQ"})


def test_a_damaged_cache_is_fetched_again(service):
    service.load()
    (service.settings["cache"] / "SPY.1d.parquet").write_bytes(b"PAR1")
    assert len(service.load().dates) == 4


def test_an_unknown_symbol_is_named_and_the_others_stay_cached(service, refusal):
    assert refusal(**service.settings | {"yahoo": ["NOPE", "SPY"]}).startswith("No prices for NOPE: Yahoo has none.")
    service.offline = True
    assert len(service.load().dates) == 4
    assert yfinance.config.debug.hide_exceptions


def test_a_rate_limit_is_waited_out(service):
    service.limited_for = 2
    assert len(service.load().dates) == 4 and service.waits == [2, 8]


def test_waiting_is_bounded_however_many_symbols_there_are(service, refusal):
    service.limited_for = 99
    assert "SPY, QQQ, IWM: Yahoo is limiting" in refusal(**service.settings | {"yahoo": ["SPY", "QQQ", "IWM"]})
    assert sum(service.waits) == 40


def test_intraday_bars_older_than_yahoo_keeps_are_refused_without_asking(service, refusal):
    assert "60 days" in refusal(**service.settings, interval="5m", start="2023-01-01") and not service.asked


def test_a_symbol_can_be_an_outside_series(service):
    service.charts["^VIX"] = chart([20, 21, 22, 23])
    values = service.load(outside={"vix": {"yahoo": "^VIX", "lag": "1d"}}).outside["vix"]
    assert values["SPY"].tolist()[1:] == [20, 21, 22]


def test_the_data_command_takes_symbols(service, cli):
    result = cli("data", "SPY", "--set", f"data.cache={service.settings['cache']}")
    assert result.code == 0 and "4 daily bars, 2024-01-16 to 2024-01-19" in result.out


def test_recorded_replies_give_their_own_closes(service, shared_data, refusal):
    service.now = pd.Timestamp("2026-12-01")
    for name, facts in json.loads((shared_data / "yahoo" / "index.json").read_text()).items():
        symbol = facts["symbol"] or "GONE"
        service.charts[symbol] = reply = json.loads((shared_data / "yahoo" / name).read_text())
        settings = {"yahoo": [symbol], "cache": service.settings["cache"] / name}
        if not facts["bars"]:
            assert symbol in refusal(**settings)
            continue
        close = load_prices(**settings).close[symbol]
        expected = [value for value in reply["chart"]["result"][0]["indicators"]["adjclose"][0]["adjclose"] if value]
        assert close.tolist() == pytest.approx(expected), name
        assert close.index[0] == pd.Timestamp(facts["first"]), name
