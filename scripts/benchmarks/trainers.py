"""One network's fit in each peer, as a practised user would write it. Each does its imports, and gives the fit."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Fit = Callable[[Floats, Floats, Floats], object]
"""From training features, labels and test features to forecasts."""

RATE = 0.001
TEST_ROWS = 250
MOST_STEPS_A_CALL = 400  # The fastest of 32, 100, 400 and a whole fit.


@dataclass(frozen=True)
class Workload:
    """A rolling walk-forward of ReLU networks, with Adam on squared error and no early stopping."""

    name: str
    widths: tuple[int, ...]
    """The inputs, and then the hidden layers."""
    batch: int
    rows: int
    epochs: int
    folds: int
    members: int

    @property
    def steps(self) -> int:
        """In one fit."""
        return self.epochs * math.ceil(self.rows / self.batch)

    @property
    def fits(self) -> int:
        """In the whole of it."""
        return self.folds * self.members

    def table(self) -> tuple[Floats, Floats]:
        """Random features and labels for every fold."""
        values = np.random.default_rng(0).standard_normal((self.rows + self.folds * TEST_ROWS, self.widths[0] + 1))
        return values[:, 1:].astype(np.float32), values[:, :1].astype(np.float32)


def _keras_model(keras: Any, work: Workload, **options: Any) -> Any:
    hidden = [keras.layers.Dense(units, "relu") for units in work.widths[1:]]
    model = keras.Sequential([keras.Input(work.widths[:1]), *hidden, keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(RATE), "mse", **options)
    return model


def plain_keras(work: Workload) -> Fit:
    """A new model and `fit` for each member."""
    import keras

    def fit(x: Floats, y: Floats, test: Floats) -> object:
        model = _keras_model(keras, work)
        model.fit(x, y, work.batch, work.epochs, verbose=0)
        return model(test)

    return fit


def keras_on_jax(work: Workload) -> Fit:
    """One compiled model, reset for each member, and fed all of its epochs as one pass of whole batches."""
    import keras

    random = np.random.default_rng(0)
    built: list[Any] = []

    def fit(x: Floats, y: Floats, test: Floats) -> object:
        if not built:
            per_call = max(size for size in range(1, MOST_STEPS_A_CALL + 1) if work.steps % size == 0)
            model = _keras_model(keras, work, jit_compile=True, steps_per_execution=per_call)
            model.optimizer.build(model.trainable_variables)
            built.extend([model, model.get_weights(), [each.numpy() for each in model.optimizer.variables]])
        model, weights, state = built
        model.set_weights([random.permutation(each) for each in weights])
        model.optimizer.set_weights(state)
        order = np.concatenate([random.permutation(len(x)) for _ in range(work.epochs)])
        order = np.resize(order, work.steps * work.batch)
        model.fit(x[order], y[order], work.batch, shuffle=False, verbose=0)
        return np.asarray(model(test))

    return fit


def scikit_learn(work: Workload) -> Fit:
    """MLPRegressor in float32."""
    from sklearn.neural_network import MLPRegressor

    def fit(x: Floats, y: Floats, test: Floats) -> object:
        settings = {"batch_size": work.batch, "max_iter": work.epochs, "n_iter_no_change": work.epochs}
        network = MLPRegressor(hidden_layer_sizes=work.widths[1:], alpha=0, **settings)
        with warnings.catch_warnings(action="ignore"):
            return network.fit(x, y[:, 0]).predict(test)

    return fit


def pytorch(work: Workload) -> Fit:
    """Resident tensors, no DataLoader, and fused Adam."""
    import torch
    import torch._dynamo  # which the first optimizer would import

    def fit(x: Floats, y: Floats, test: Floats) -> object:
        hidden = [layer for pair in pairwise(work.widths) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU(True))]
        model = torch.nn.Sequential(*hidden, torch.nn.Linear(work.widths[-1], 1))
        optimizer = torch.optim.Adam(model.parameters(), RATE, fused=True)
        for _ in range(work.epochs):
            order = torch.randperm(len(x))
            inputs, labels = (torch.from_numpy(each)[order].split(work.batch) for each in (x, y))
            for batch, truth in zip(inputs, labels, strict=True):
                optimizer.zero_grad()
                torch.nn.functional.mse_loss(model(batch), truth).backward()
                optimizer.step()
        return model(torch.from_numpy(test))

    return fit
