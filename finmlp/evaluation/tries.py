"""Counting the tries: runs on the same data that differ in something that could change the result."""

import hashlib
import json
from contextlib import suppress
from typing import Any

import pandas as pd

from finmlp.errors import RunError
from finmlp.runs.folder import MANIFEST, read_manifest
from finmlp.runs.run import Run

NO_EFFECT: dict[str, Any] = {"data": True, "evaluation": True, "training": {"workers"}, "backtest": {"benchmark"}}


def try_key(run: Run) -> str:
    """A digest that a repeat shares: of the prices, the settings, the plugins' code and any outside signals."""
    settings = run.config.model_dump(mode="json", exclude=NO_EFFECT)
    made_from = [settings, run.manifest["fingerprint"], run.manifest.get("plugins"), signals_digest(run)]
    return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()


def signals_digest(run: Run) -> str | None:
    """A digest of the outside signals that a run traded, if it did."""
    if not run.signals:
        return None
    kind, values = run.signals.kind, run.signals.values
    rows = pd.util.hash_pandas_object(values).to_numpy()
    return hashlib.sha256(repr((kind, list(values.columns))).encode() + rows.tobytes()).hexdigest()


def tries_beside(run: Run) -> set[str]:
    """The tries on a run's data among the runs in its parent folder, its own included."""
    tries = {run.manifest["try"]}
    for path in run.path.parent.glob(f"*/{MANIFEST}"):
        with suppress(RunError, OSError, KeyError):  # Whatever else lies there is not a try.
            manifest = read_manifest(path.parent)
            if manifest["fingerprint"] == run.manifest["fingerprint"]:
                tries.add(manifest["try"])
    return tries


def in_tries(count: int) -> str:
    """1 try, or 1,200 tries."""
    return f"{count:,} {'try' if count == 1 else 'tries'}"
