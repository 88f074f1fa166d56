"""The end that every run shares: its settings and prices, the backtest and the metrics."""

from collections.abc import Mapping
from typing import Any

from finmlp.config.loading import dump_config
from finmlp.data.store import save_prices
from finmlp.files import write_json, write_text
from finmlp.runs.manifest import timed
from finmlp.runs.run import CONFIG, METRICS, Run


def conclude(run: Run, scores: Mapping[str, Any], report: bool) -> None:
    """Finish the files of a run that has its forecasts or signals. `scores` are the first entries of its metrics."""
    with timed(run.manifest["timings"], "backtest"):
        own_copy = save_prices(run.prices, run.path)
        write_text(run.path / CONFIG, dump_config(run.config.model_copy(update={"data": own_copy})))
        result = run.backtest
        result.save(run.path)
    write_json(run.path / METRICS, {**scores, "backtest": result.metrics, "notes": result.notes})
