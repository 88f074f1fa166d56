"""The output layer of each kind of network. Imports no Keras, so that configs are checked without it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from finmlp.config.model import ModelConfig

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Head:
    """An output layer, and what it may be trained on."""

    activation: str
    losses: tuple[str, ...]
    """The first is the default."""
    mean: Callable[[Floats], Floats]
    """From training labels to the best output that ignores the features: the historical mean."""
    bias: Callable[[Floats], Floats]
    """From that output to the bias that a fit starts with."""
    classes: tuple[str, ...] = ()
    initializer: str = "zeros"
    """From zero, an untrained network is the historical mean, which early stopping may keep."""

    @property
    def units(self) -> int:
        """Two classes share one sigmoid."""
        return len(self.classes) if self.activation == "softmax" else 1

    def objection(self, model: ModelConfig) -> tuple[str, str] | None:
        """The key of `model` that does not suit this head, and why."""
        if model.loss not in (None, *self.losses):
            return "loss", f"{model.loss} does not suit this target. Use {' or '.join(self.losses)}, or leave it out."
        if model.output.initializer == "zeros" != self.initializer:
            return "output.initializer", "this target cannot start from zeros. Leave it out."
        return None


def one_hot(labels: Floats) -> Floats:
    """Class labels with a column for each class, also where a sigmoid's have just one."""
    return np.hstack([1 - labels, labels]) if labels.shape[1] == 1 else labels


def class_shares(labels: Floats) -> Floats:
    """Each class's share of the labels, counting half a row more of each, so that none is impossible."""
    counts: Floats = one_hot(labels).sum(axis=0, dtype=float) + 0.5
    return counts / counts.sum()


def _average(labels: Floats) -> Floats:
    average: Floats = labels[:, :1].mean(axis=0, dtype=float)
    return average


HEADS = {
    "return": Head("linear", ("mse", "mae", "huber"), _average, lambda mean: mean),
    "signal": Head("softmax", ("crossentropy",), class_shares, np.log, ("sell", "hold", "buy")),
    "direction": Head(
        "sigmoid", ("crossentropy",), lambda y: class_shares(y)[1:], lambda up: np.log(up / (1 - up)), ("down", "up")
    ),
    "volatility": Head("exponential", ("qlike",), lambda y: np.sqrt(_average(y**2)), np.log),
    # The Sharpe ratio of no position at all is undefined, and so is its gradient.
    "position": Head("tanh", ("sharpe",), lambda y: np.sign(_average(y)), np.zeros_like, initializer="glorot_uniform"),
}
