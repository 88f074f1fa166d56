"""Engines to borrow. One is costly to compile and cheap to reset, so it serves fit after fit, and run after run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

from finmlp.config.model import ModelConfig
from finmlp.config.training import OptimizerConfig, TrainingConfig
from finmlp.errors import TrainingError
from finmlp.models.backend import keras, tf
from finmlp.models.heads import HEADS, Head
from finmlp.models.network import build_network, compile_network
from finmlp.training.engine import Engine, Table
from finmlp.training.rates import Rates, blank

KEPT_DESIGNS = 8
_building = Lock()


@dataclass(frozen=True)
class Design:
    """Everything that a compiled engine depends on."""

    model: ModelConfig
    head: Head
    optimizer: OptimizerConfig
    averaging: float
    batch_size: int
    n_features: int
    label_width: int

    @classmethod
    def of(cls, model: ModelConfig, kind: str, training: TrainingConfig, table: Table) -> "Design":
        """The design with its rates as they are set."""
        widths = table.features.shape[1], table.labels.shape[1]
        return cls(model, HEADS[kind], training.optimizer, training.averaging, training.batch_size, *widths)

    @classmethod
    def shared(cls, model: ModelConfig, head: Head, training: TrainingConfig, table: Table) -> "Design":
        """The design that fits `table` as the settings say."""
        widths = table.features.shape[1], table.labels.shape[1]
        model, optimizer = blank(model, training.optimizer)
        return cls(model, head, optimizer, training.averaging, training.batch_size, *widths)


@contextmanager
def borrow(design: Design) -> Iterator[Engine]:
    """An engine that no other thread is using. It runs on the CPU, where results are repeatable."""
    with _building:
        idle = _idle_engines(design)
        engine = idle.pop() if idle else _build(design)
    with tf.device("CPU"):
        try:
            yield engine
        finally:
            idle.append(engine)


@lru_cache(KEPT_DESIGNS)
def _idle_engines(design: Design) -> list[Engine]:
    return []


def _build(design: Design) -> Engine:
    if keras.backend.backend() != "tensorflow":
        raise TrainingError(
            f"training needs Keras on TensorFlow, not {keras.backend.backend()}. Set KERAS_BACKEND=tensorflow."
        )
    # Folds fill the cores, and splitting a small step between threads only slows it.
    # It is too late to say so in a program that has already used TensorFlow.
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(1)
    head = design.head
    with tf.device("CPU"):
        network = build_network(design.model, head, design.n_features)
        compile_network(network, design.model, head, design.optimizer, design.averaging)
        return Engine(network, design.batch_size, design.label_width, Rates(network, design.model, design.optimizer))
