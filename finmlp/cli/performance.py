"""A backtest's statistics in the terminal."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

from finmlp.cli.terminal import number, out, print_table

WIDTH = 80
HUGE = 1e4
ROWS = {
    "total_return": ("Total return", ",.1%"),
    "cagr": ("CAGR", ",.1%"),
    "volatility": ("Volatility", ",.1%"),
    "sharpe": ("Sharpe", ".2f"),
    "sortino": ("Sortino", ".2f"),
    "calmar": ("Calmar", ".2f"),
    "max_drawdown": ("Max drawdown", ".1%"),
    "longest_drawdown": ("Longest drawdown, bars", ","),
    "alpha": ("Alpha", ",.1%"),
    "beta": ("Beta", ".2f"),
    "information_ratio": ("Information ratio", ".2f"),
    "hit_rate": ("Hit rate", ".1%"),
    "profit_factor": ("Profit factor", ".2f"),
}


def print_performance(metrics: Mapping[str, Any], notes: Sequence[str]) -> None:
    """Print a result's `metrics`, fresh or read back from JSON, as net, gross and benchmark columns; then `notes`."""
    columns = [metrics, metrics["gross"], metrics["benchmark"]]
    out.print(f"Backtest: {metrics['start']} to {metrics['end']}, {metrics['bars']:,} bars")
    print_table(
        ["", "net", "gross", metrics["benchmark"]["name"][:24]],
        ([label, *(_cell(column, key, style) for column in columns)] for key, (label, style) in ROWS.items()),
    )
    activity = (
        f"Trades {metrics['trades']:,}; turnover {metrics['turnover']:,.1f} a year; "
        f"exposure {metrics['exposure']:.0%}; break-even cost {number(metrics['break_even_bps'], ',.1f')} bp."
    )
    out.print()
    for sentence in (activity, *notes):
        out.print(fill(sentence, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False))


def _cell(column: Mapping[str, Any], key: str, style: str) -> str:
    if key not in column:
        return ""
    value = column[key]
    return f"{value:.1e}x" if style.endswith("%") and value and value > HUGE else number(value, style)
