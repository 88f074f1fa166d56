"""Runs a real Keras model and optimizer for many steps inside one XLA program.

The program's shapes depend on the network and the batch size alone: rows are gathered by index from the one feature
table into fixed buffers, and the number of steps is a tensor. So every fold, member and data set shares a compilation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count as counting
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finmlp.models.backend import keras, tf
from finmlp.models.layers import VariationalDense
from finmlp.training.noise import drop, mix, normal
from finmlp.training.rates import Rates
from finmlp.training.scaling import Scaling, scale

BUFFER_BYTES = 4 << 20
MOST_STEPS_A_CALL = 1_024
_ALIGNMENT = 64

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Table:
    """What a fit reads. The arrays are shared between folds and never copied whole."""

    features: Floats
    labels: Floats
    scaling: Scaling
    class_weights: Floats | None = None
    """A weight for each class; a row has that of its label."""


class Engine:
    """One replica of a compiled Sequential model, for one thread at a time. Weights go in and out as one vector."""

    def __init__(self, model: Any, rates: Rates, batch_size: int, label_width: int, clips: bool) -> None:
        self.model = model
        self.rates = rates
        self.batch_size = batch_size
        self._clips = clips
        self._variational = [layer for layer in model.layers if isinstance(layer, VariationalDense)]
        model.optimizer.build(model.trainable_variables)
        self._fresh_optimizer = [variable.numpy() for variable in model.optimizer.variables]
        self._salt = np.uint32(0)

        n_features = model.input_shape[1]
        self._capacity = int(np.clip(BUFFER_BYTES // (4 * batch_size * n_features), 1, MOST_STEPS_A_CALL))
        shape = (self._capacity, batch_size)
        buffers = [
            _shared_buffer(each) for each in ((*shape, n_features), (*shape, label_width), shape, (2, n_features))
        ]
        (self._x, self._y, self._w, self._scaling), self._buffers = zip(*buffers, strict=True)

        self._weights = tf.TensorSpec([sum(int(np.prod(weight.shape)) for weight in model.weights)])
        self._inputs = [*(tf.TensorSpec(buffer.shape) for buffer in self._buffers), tf.TensorSpec([], tf.int32)]

    # Traced on first use, since an engine may be borrowed only to forecast.
    @cached_property
    def _reset(self) -> Any:
        return _trace(self._reset_graph, self._weights, compiled=False)

    @cached_property
    def _train(self) -> Any:
        return _trace(self._train_graph, *self._inputs, tf.TensorSpec([], tf.uint32))

    @cached_property
    def _evaluate(self) -> Any:
        return _trace(self._evaluate_graph, *self._inputs, self._weights)

    def start(self, weights: Floats, salt: int) -> None:
        """Begin a fit from `weights`, with a fresh optimizer. `salt` chooses the dropout masks and the draws."""
        self._salt = tf.constant(salt, tf.uint32)
        self._reset(tf.constant(weights))

    def train(self, table: Table, batches: Rows) -> tuple[Floats, float]:
        """Take a step for each row of `batches`. Gives the weights to forecast with, and the steps' mean loss."""
        total = 0.0
        for count in self._stage(table, batches):
            weights, loss = self._train(*self._buffers, tf.constant(count), self._salt)
            total += float(loss)
        return weights.numpy(), total / len(batches)

    def outputs(self, networks: Floats, features: Floats, scaling: Scaling, rows: Rows) -> Floats:
        """Networks x rows x units: the outputs on `rows` of each row of weights in `networks`."""
        width = self.model.output_shape[1]
        parts = [np.zeros((len(networks), 0, width), np.float32)]
        for batches in self._stage_features(features, scaling, self._in_batches(rows)):
            count = len(batches)
            # Copies, since a view would keep the whole of each network's buffer.
            each = [self._pass(count, weights)[0].numpy()[:count].copy() for weights in networks]
            parts.append(np.reshape(each, (len(networks), -1, width)))
        return np.concatenate(parts, axis=1)[:, : len(rows)]

    def loss(self, weights: Floats, table: Table, rows: Rows) -> float:
        """The mean loss of `weights` on `rows`, without penalties but with a Bayesian network's divergence."""
        counts = self._stage(table, self._in_batches(rows), real_rows=len(rows))
        return sum(float(self._pass(count, weights)[1]) for count in counts) * self.batch_size / len(rows)

    def _pass(self, count: int, weights: Floats) -> Any:
        return self._evaluate(*self._buffers, tf.constant(count), tf.constant(weights))

    def _in_batches(self, rows: Rows) -> Rows:
        return np.resize(rows, (-(-len(rows) // self.batch_size), self.batch_size))

    def _stage_features(self, features: Floats, scaling: Scaling, batches: Rows) -> Iterator[Rows]:
        """Fill the buffer with as many batches as fit, again and again."""
        self._scaling[:] = scaling.centre, scaling.spread
        for first in range(0, len(batches), self._capacity):
            rows = batches[first : first + self._capacity]
            # Any mode but "raise" lets take write straight into the buffer.
            features.take(rows, axis=0, out=self._x[: len(rows)], mode="clip")
            yield rows

    def _stage(self, table: Table, batches: Rows, real_rows: int | None = None) -> Iterator[int]:
        """The same with labels and their weights, giving the count of batches. Rows past `real_rows` weigh nothing."""
        for turn, rows in enumerate(self._stage_features(table.features, table.scaling, batches)):
            count = len(rows)
            labels = table.labels.take(rows, axis=0, out=self._y[:count], mode="clip")
            self._w[:count] = 1 if table.class_weights is None else _row_weights(labels, table.class_weights)
            if real_rows is not None:
                self._w[:count].reshape(-1)[real_rows - turn * self._w.size :] = 0
            yield count

    def _reset_graph(self, weights: Any) -> None:
        variables = [*self.model.weights, *self.model.optimizer.variables]
        for variable, value in zip(variables, [*self._split(weights), *self._fresh_optimizer], strict=True):
            variable.assign(value)

    def _train_graph(self, x: Any, y: Any, w: Any, scaling: Any, count: Any, salt: Any) -> tuple[Any, Any]:
        model, optimizer, trainable = self.model, self.model.optimizer, self.model.trainable_variables

        def step(index: Any, total: Any) -> tuple[Any, Any]:
            values, key = self._scale(x[index], scaling), mix(salt + tf.cast(optimizer.iterations, tf.uint32))
            with tf.GradientTape() as tape:
                loss = model.loss(y[index], self._noisy_pass(values, key), w[index])
                penalised = sum(model.losses, loss)
            optimizer.apply(tape.gradient(penalised, trainable), trainable)
            return index + 1, total + (penalised if self._variational else loss)

        _, total = tf.while_loop(lambda index, _: index < count, step, (0, 0.0))
        # Keras hands over its weight average only by writing it into the model, so write the live weights back.
        live = [tf.identity(variable) for variable in trainable]
        optimizer.finalize_variable_values(trainable)
        # It averages each step's weights before it constrains them.
        kept = [weight.constraint(weight) if weight.constraint else weight for weight in model.weights]
        weights = tf.concat([tf.reshape(weight, [-1]) for weight in kept], axis=0)
        for variable, value in zip(trainable, live, strict=True):
            variable.assign(value)
        return weights, total

    def _noisy_pass(self, values: Any, key: Any) -> Any:
        """The model's layers in training, with our random numbers in place of Keras's."""
        keys = (key + number for number in counting())
        for layer in self.model.layers:
            if isinstance(layer, keras.layers.Dropout):
                values = drop(values, layer.rate, next(keys))
            elif isinstance(layer, VariationalDense):
                values = layer(values, training=True, noise=lambda shape: normal(shape, next(keys)))
            else:
                values = layer(values, training=True)
        return values

    def _scale(self, features: Any, scaling: Any) -> Any:
        return scale(features, scaling[0], scaling[1], self._clips, keras.ops)

    def _evaluate_graph(self, x: Any, y: Any, w: Any, scaling: Any, count: Any, weights: Any) -> tuple[Any, Any]:
        state = list(zip(self.model.weights, self._split(weights), strict=True))
        # With the divergence in the held-out loss, a fit goes on until its deviations have settled, not just its means.
        with keras.StatelessScope(state):
            divergences = [layer.penalty() for layer in self._variational]

        def step(index: Any, outputs: Any, total: Any) -> tuple[Any, Any, Any]:
            with keras.StatelessScope(state):
                output = self.model(self._scale(x[index], scaling), training=False)
            total += self.model.loss(y[index], output, w[index])
            total = sum((each * tf.reduce_mean(w[index]) for each in divergences), total)
            return index + 1, outputs.write(index, output), total

        outputs = tf.TensorArray(
            tf.float32, self._capacity, element_shape=(self.batch_size, self.model.output_shape[1])
        )
        _, outputs, total = tf.while_loop(lambda index, *_: index < count, step, (0, outputs, 0.0))
        return outputs.stack(), total

    def _split(self, weights: Any) -> list[Any]:
        shapes = [weight.shape for weight in self.model.weights]
        parts = tf.split(weights, [int(np.prod(shape)) for shape in shapes])
        return [tf.reshape(part, shape) for part, shape in zip(parts, shapes, strict=True)]


def _row_weights(labels: Floats, class_weights: Floats) -> Floats:
    classes = labels.argmax(axis=-1) if labels.shape[-1] > 1 else labels[..., 0].astype(np.intp)
    weights: Floats = class_weights.take(classes, mode="clip")
    return weights


def _trace(graph: Any, *signature: Any, compiled: bool = True) -> Any:
    return tf.function(graph, jit_compile=compiled, autograph=False).get_concrete_function(*signature)


def _shared_buffer(shape: tuple[int, ...]) -> tuple[Floats, Any]:
    """An array and a tensor over the same memory, which TensorFlow accepts only when it is aligned."""
    size = 4 * int(np.prod(shape))
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    array = raw[start : start + size].view(np.float32).reshape(shape)
    return array, tf.experimental.dlpack.from_dlpack(array.__dlpack__())
