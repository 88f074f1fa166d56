"""From a table of examples to a fitted ensemble. Knows nothing of folds or prices."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from finmlp.config.model import ModelConfig
from finmlp.config.training import TrainingConfig
from finmlp.errors import TrainingError
from finmlp.models.heads import Head
from finmlp.models.losses import build_loss
from finmlp.training.engine import Floats, Rows, Table
from finmlp.training.member import Fitting, in_sequence
from finmlp.training.rates import rates_of
from finmlp.training.replicas import Design, borrow
from finmlp.training.scaling import Scaling


@dataclass(frozen=True)
class Examples:
    """What there is to learn from. The arrays are read by row, and never copied whole."""

    features: Floats
    labels: Floats
    """Rows x columns, as the head's loss takes them."""
    names: Sequence[str]
    """Of the features."""
    head: Head
    sequence: NDArray[np.int64] | None = None
    """For a loss that needs consecutive dates: each row's place in the order that batches keep."""


@dataclass(frozen=True)
class Ensemble:
    """Fitted networks and their scaling."""

    design: Design
    scaling: Scaling
    weights: Floats
    """A row for each network: its Keras weights, flattened and end to end."""
    curves: NDArray[np.float64]
    """A row for each check of each member: member, step, training loss, held-out loss."""

    def outputs(self, features: Floats, rows: Rows) -> NDArray[np.float64]:
        """The mean output on `rows` of `features`."""
        outputs: NDArray[np.float64] = self._each(features, rows).mean(axis=0, dtype=float)
        return outputs

    def loss(self, examples: Examples, rows: Rows) -> float:
        """The head's default loss of the mean output on `rows`: comparable between any two settings."""
        rows, head = in_sequence(rows, examples.sequence), examples.head
        return float(
            build_loss(head.losses[0], head.units)(examples.labels[rows], self.outputs(examples.features, rows))
        )

    def _each(self, features: Floats, rows: Rows) -> Floats:
        with borrow(self.design) as engine:
            outputs = engine.outputs_of(self.weights, features, self.scaling, rows)
        if not np.isfinite(outputs).all():
            raise TrainingError(
                "the fit diverged: its forecasts are not finite. Lower training.optimizer.learning_rate."
            )
        return outputs


def fit_ensemble(
    examples: Examples,
    rows: Rows,
    splits: Sequence[tuple[Rows, Rows]],
    model: ModelConfig,
    training: TrainingConfig,
    seed: Sequence[int],
    stop: Event | None = None,
) -> Ensemble:
    """Fit the scaling on `rows`, and each member on the next (fitted, held out) of `splits`, which are parts of them.

    Without `training.patience`, each member is fitted on all of `rows`. All randomness comes from `seed` and the
    member's number. Setting `stop` ends the fit with an InterruptedError.
    """
    table = Table(examples.features, examples.labels, Scaling.fit(examples.features, rows))
    design = Design.shared(model, examples.head, training, table)
    members = []
    with borrow(design) as engine:
        engine.rates.set(rates_of(model, training.optimizer))
        fitting = Fitting.of(engine, table, training, examples.head, rows, sequence=examples.sequence, stop=stop)
        for number in range(training.ensemble):
            fitted, held_out = splits[number % len(splits)] if training.patience else (rows, None)
            members.append(fitting.fit(fitted, held_out, np.random.SeedSequence([*seed, number])))
    curves = np.vstack([np.insert(member.curve, 0, number, axis=1) for number, member in enumerate(members)])
    return Ensemble(design, table.scaling, np.stack([member.weights for member in members]), curves)
