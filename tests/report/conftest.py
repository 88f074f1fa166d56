import numpy as np
import pandas as pd
import pytest

import finmlp

ODD_NAMES = ["<script>", "<img src=x.png>", "$a^{$", "贵州茅台", "_first", "net"]


def random_walk(dates, symbols, volatility=0.01):
    steps = np.random.default_rng(0).normal(0, volatility, (len(dates), len(symbols)))
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), dates, symbols)


@pytest.fixture(scope="session")
def walk():
    return random_walk


@pytest.fixture(scope="session")
def traded(tmp_path_factory):
    """Makes a run of outside weights, with its report."""

    def run(weights, prices, *overrides, name="run"):
        folder = tmp_path_factory.mktemp("traded") / name
        return finmlp.backtest_signal_file(weights, prices, folder, kind="weights", overrides=overrides)

    return run


@pytest.fixture(scope="session")
def odd_run(traded):
    """A run whose symbols, benchmark and folder are named with markup, mathematics and Chinese."""
    prices = random_walk(pd.bdate_range("2020-01-01", periods=300), ODD_NAMES)
    return traded(prices * 0 + 1 / len(ODD_NAMES), prices, "backtest.benchmark='$a^{$'", name="R&amp;D")
