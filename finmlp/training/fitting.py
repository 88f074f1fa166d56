"""From a table of examples to a fitted ensemble. Knows nothing of folds or prices."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from finmlp.config.model import Bounds, ModelConfig
from finmlp.config.training import TrainingConfig
from finmlp.errors import TrainingError
from finmlp.models.heads import Head, bounded
from finmlp.models.losses import build_loss
from finmlp.training.engine import Floats, Rows, Table
from finmlp.training.member import Fitting, drawn_networks, in_sequence
from finmlp.training.rates import rates_of
from finmlp.training.replicas import Design, borrow
from finmlp.training.scaling import Scaling

Splits = Sequence[tuple[Rows, Rows]]
Values = NDArray[np.float64]

NO_ROWS = np.zeros(0, np.intp)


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
    overlap: int = 1
    """How many rows' labels share each outcome. A Bayesian network counts that many rows as one."""


@dataclass(frozen=True)
class FittedMember:
    """One network, or the several that were drawn from a Bayesian one."""

    weights: Floats
    """A row for each network: its Keras weights, flattened and end to end."""
    curve: Values
    """A row for each check: member, step, training loss, held-out loss."""
    outputs: Floats
    """Networks x rows x units, on the rows that were asked for."""


@dataclass(frozen=True)
class Forecast:
    """What an ensemble says about some rows."""

    outputs: Values
    """Rows x units: the mean of the networks, within the bounds."""
    spread: Values | None
    """For a Bayesian ensemble, the deviation of the score between its networks."""


@dataclass(frozen=True)
class Ensemble:
    """Fitted networks and their scaling."""

    design: Design
    bounds: Bounds | None
    scaling: Scaling
    weights: Floats
    """A row for each network."""
    curves: Values
    """The members' curves, one below another."""

    def each(self, features: Floats, rows: Rows) -> Floats:
        """Networks x rows x units: the outputs on `rows` of `features`."""
        return _outputs(self.design, self.weights, features, self.scaling, rows)

    def combine(self, each: NDArray[np.floating]) -> Forecast:
        """The forecast that the networks' outputs make. Needs no engine."""
        spread = self.design.head.spread(each) if self.design.model.bayesian else None
        return Forecast(bounded(each.mean(axis=0, dtype=float), self.bounds, np), spread)

    def outputs(self, features: Floats, rows: Rows) -> Values:
        """The mean output on `rows` of `features`."""
        return self.combine(self.each(features, rows)).outputs

    def loss(self, examples: Examples, rows: Rows) -> float:
        """The head's default loss of the mean output on `rows`: comparable between any two settings."""
        rows, head = in_sequence(rows, examples.sequence), examples.head
        loss = build_loss(head.losses[0], head.units)
        return float(loss(examples.labels[rows], self.outputs(examples.features, rows)))


class EnsembleFit:
    """What an ensemble's members share. It holds no engine, so that each member can be fitted anywhere.

    The scaling is fitted on `rows`, and each member on the next (fitted, held out) of `splits`, which are parts of
    them, or on all of `rows` without `training.patience`. All randomness comes from `seed` and the member's number.
    """

    def __init__(
        self,
        examples: Examples,
        rows: Rows,
        splits: Splits,
        model: ModelConfig,
        training: TrainingConfig,
        seed: Sequence[int],
    ) -> None:
        self._examples, self._rows, self._splits = examples, rows, splits
        self._model, self._training, self._seed = model, training, seed
        directions = model.directions(examples.names)
        self._design = Design.of(model, examples.head, training, directions, examples.labels.shape[1])
        self.scaling = Scaling.fit(examples.features, rows, self._design.clips)

    def member(self, number: int, forecast_rows: Rows = NO_ROWS, stop: Event | None = None) -> FittedMember:
        """Fit one member. Setting `stop` ends the fit with an InterruptedError."""
        examples, model, training = self._examples, self._model, self._training
        fitted, held_out = self._splits[number % len(self._splits)] if training.patience else (self._rows, None)
        table, seed = Table(examples.features, examples.labels, self.scaling), [*self._seed, number]
        rates, seeds = rates_of(model, training.optimizer, training.sparsity, len(fitted)), np.random.SeedSequence(seed)
        with borrow(self._design) as engine:
            fitting = Fitting.of(
                engine, table, training, examples.head, self._rows, sequence=examples.sequence, stop=stop
            )
            # A prior that counts from the first step drowns a weak signal in noise before the means have found it.
            engine.rates.set(rates | ({"kl_weight": 0} if model.bayesian else {}))
            member = fitting.fit(fitted, held_out, seeds)
            weights = member.weights[None]
            if model.bayesian:
                engine.rates.set({"kl_weight": rates["kl_weight"] * examples.overlap})
                member = fitting.fit(fitted, held_out, seeds, after=member)
                weights = drawn_networks(engine, member.weights, model.bayesian.draws / training.ensemble, seed)
        outputs = _outputs(self._design, weights, examples.features, self.scaling, forecast_rows)
        return FittedMember(weights, np.insert(member.curve, 0, number, axis=1), outputs)

    def join(self, members: Sequence[FittedMember]) -> tuple[Ensemble, Forecast]:
        """The ensemble, and its forecast for the rows that the members were asked about. Needs no engine."""
        weights, curves = np.vstack([each.weights for each in members]), np.vstack([each.curve for each in members])
        ensemble = Ensemble(self._design, self._model.bounds, self.scaling, weights, curves)
        return ensemble, ensemble.combine(np.concatenate([each.outputs for each in members]))


def fit_ensemble(
    examples: Examples,
    rows: Rows,
    splits: Splits,
    model: ModelConfig,
    training: TrainingConfig,
    seed: Sequence[int],
    stop: Event | None = None,
) -> Ensemble:
    """All the members of an EnsembleFit, one after another."""
    fit = EnsembleFit(examples, rows, splits, model, training, seed)
    return fit.join([fit.member(number, stop=stop) for number in range(training.ensemble)])[0]


def _outputs(design: Design, networks: Floats, features: Floats, scaling: Scaling, rows: Rows) -> Floats:
    if not len(rows):
        return np.zeros((len(networks), 0, design.head.units), np.float32)
    with borrow(design.drawn()) as engine:
        outputs = engine.outputs(networks, features, scaling, rows)
    if not np.isfinite(outputs).all():
        raise TrainingError("the fit diverged: its forecasts are not finite. Lower training.optimizer.learning_rate.")
    return outputs
