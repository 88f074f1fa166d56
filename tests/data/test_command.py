import pytest


@pytest.fixture
def split_file(bars, tmp_path):
    table = bars().drop(index=[10, 11]).assign(Note="x")
    table.loc[100:199, ["open", "high", "low", "close"]] /= 2
    table.to_csv(tmp_path / "prices.csv", index=False, date_format="%d/%m/%Y")
    return tmp_path / "prices.csv"


def lines(result):
    assert result.code == 0, result.err
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_it_shows_the_columns_each_symbols_span_and_the_findings(cli, split_file):
    shown = lines(cli("data", split_file))
    assert "date date (day-month-year)" in shown and "Note not used" in shown
    assert any(line.startswith("A 2020-01-01 2020-10-06 198 2 3d") for line in shown)
    assert any(line.startswith("1 likely unadjusted split: A on 2020-05-20") for line in shown)


def test_a_config_is_a_source_and_its_keys_can_be_set(cli, split_file, write):
    write("date,vix\n2020-01-01,12", "vix.csv")
    config = write("data: {path: prices.csv, outside: {vix: {path: vix.csv, lag: 1d}}}", "study.yaml")
    shown = lines(cli("data", config, "--set", "data.exclude=A"))
    assert "vix 2020-01-02 2020-10-06 99.5%" in shown and shown[-1] == "Nothing looks wrong."


def test_many_symbols_are_cut_short_unless_all_are_asked_for(cli, bars, tmp_path):
    bars([f"S{number:02}" for number in range(60)], days=3).to_parquet(tmp_path / "many.parquet")
    for options, count in (((), 40), (("--all",), 60)):
        assert sum(line.startswith("S") for line in lines(cli("data", tmp_path / "many.parquet", *options))) == count


@pytest.mark.parametrize("source", ["prices", "AAPL.CSV", "data/SPY"])
def test_a_mistyped_path_is_not_taken_for_a_yahoo_symbol(cli, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("data", source)
    assert result.code == 2 and "does not exist" in result.err


def test_the_command_asks_for_its_source(cli):
    result = cli("data")
    assert result.code == 2 and "finmlp data prices.csv" in result.err
