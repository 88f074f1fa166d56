"""The `backtest` section: how forecasts are traded."""

from pydantic import Field

from finmlp.config.section import Section


class BacktestConfig(Section):
    """How forecasts become weights, and what trading them costs."""

    cost_bps: float = Field(5.0, ge=0)
    """Commission in basis points of the value traded, paid on each side."""
