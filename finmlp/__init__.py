"""Keras networks for financial forecasting, validated walk-forward and backtested after costs.

Each name is imported on first use, so `import finmlp` is instant and only what runs a network loads TensorFlow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from finmlp.data.prices import Prices as Prices
    from finmlp.errors import FinmlpError as FinmlpError

_HOMES = {
    "errors": ["ConfigError", "DataError", "FinmlpError", "LookAheadError", "RunError", "TrainingError"],
    "config.schema": ["Config"],
    "config.loading": ["load_config"],
    "data.prices": ["Prices"],
    "data.loading": ["load_prices"],
    "data.synthetic": ["synthetic_market"],
    "features.registry": ["feature"],
    "features.table": ["build_features"],
    "features.plugins": ["load_plugin"],
    "lookahead": ["find_leaks"],
    "models.factory": ["build_model", "load_model"],
    "models.estimators": ["MLPClassifier", "MLPRegressor"],
    "training.splitter": ["PurgedWalkForward"],
    "data.checks": ["Findings", "check_prices"],
    "evaluation.comparison": ["compare"],
    "evaluation.auditing": ["audit"],
    "explanation.explain": ["explain"],
    "exporting": ["export"],
    "study": ["train"],
    "retrade": ["backtest_run", "backtest_signal_file"],
    "runs.run": ["Run", "load_run"],
    "trading.backtest": ["backtest"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'finmlp' has no attribute {name!r}")
    return getattr(import_module(f"finmlp.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
