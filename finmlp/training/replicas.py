"""Engines to borrow. One is costly to compile and cheap to reset, so it serves fit after fit, and run after run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from threading import Lock

from finmlp.config.model import ModelConfig
from finmlp.config.training import OptimizerConfig, TrainingConfig
from finmlp.errors import TrainingError
from finmlp.models.backend import keras, tf
from finmlp.models.heads import Head
from finmlp.models.network import build_network, compile_network
from finmlp.training.engine import Engine
from finmlp.training.rates import Rates, blank

KEPT_DESIGNS = 8
_building = Lock()


@dataclass(frozen=True)
class Design:
    """Everything that a compiled engine depends on."""

    model: ModelConfig
    head: Head
    optimizer: OptimizerConfig
    sparsity: float
    averaging: float
    batch_size: int
    directions: tuple[int, ...]
    label_width: int

    @classmethod
    def of(
        cls, model: ModelConfig, head: Head, training: TrainingConfig, directions: tuple[int, ...], label_width: int
    ) -> "Design":
        """The design for these settings, and for all that differ from them only in rates or bounds."""
        model, rule, sparsity = blank(model.model_copy(update={"monotone": None, "bounds": None}), training)
        return cls(model, head, rule, sparsity, training.averaging, training.batch_size, directions, label_width)

    @property
    def clips(self) -> bool:
        """Whether inputs are clipped."""
        return self.model.curvature is None

    def drawn(self) -> "Design":
        """The design that forecasts: a Bayesian network's draws are plain networks."""
        return replace(self, model=self.model.model_copy(update={"bayesian": None}))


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


def forget_engines() -> None:
    """Drop every compilation, as a benchmark must to time a first fit."""
    _idle_engines.cache_clear()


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
        network = build_network(design.model, head, design.directions)
        compile_network(network, design.model, head, design.optimizer, design.averaging)
        rates = Rates(network, design.model, design.optimizer, design.sparsity)
        return Engine(network, rates, design.batch_size, design.label_width, design.clips)
