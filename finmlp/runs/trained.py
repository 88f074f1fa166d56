"""Opening a run for a command that needs its networks."""

import os

from finmlp.errors import RunError
from finmlp.runs.run import Run, load_run


def load_trained(run: Run | str | os.PathLike[str]) -> Run:
    """A run, given as it is or by its folder, that has a model."""
    opened = run if isinstance(run, Run) else load_run(run)
    if opened.signals:
        raise RunError(f"{opened.path} is a backtest of outside signals, and has no model. Give a trained run.")
    return opened
