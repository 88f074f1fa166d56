"""The settings that a compiled engine reads at run time: learning rate, weight decay, penalties and dropout."""

from collections.abc import Mapping
from typing import Any, TypeVar

from finmlp.config.model import ModelConfig
from finmlp.config.section import Section
from finmlp.config.training import OptimizerConfig
from finmlp.models.backend import keras, tf
from finmlp.models.network import layer_settings
from finmlp.models.optimizers import learning_rate, weight_decay

SectionT = TypeVar("SectionT", bound=Section)

_OF_A_LAYER = ("l1", "l2", "dropout")
_ANY = 0.5


def rates_of(model: ModelConfig, optimizer: OptimizerConfig) -> dict[str, float]:
    """The rates that are not zero, by name. One that is zero is left out of the compiled program."""
    rates = {"learning_rate": optimizer.learning_rate, "weight_decay": weight_decay(optimizer)}
    for name, layer in layer_settings(model).items():
        rates |= {f"{name}_{key}": getattr(layer, key, 0) for key in _OF_A_LAYER}
    return {name: rate for name, rate in rates.items() if rate}


def blank(model: ModelConfig, optimizer: OptimizerConfig) -> tuple[ModelConfig, OptimizerConfig]:
    """The settings with one stand-in for all of those rates, so that settings which differ only in them are equal."""
    layers = {"hidden": tuple(map(_blank_layer, model.hidden)), "output": _blank_layer(model.output)}
    rule = {"learning_rate": _ANY, "weight_decay": weight_decay(optimizer) and _ANY}
    return model.model_copy(update=layers), optimizer.model_copy(update=rule)


def _blank_layer(layer: SectionT) -> SectionT:
    return layer.model_copy(update={key: _ANY for key in _OF_A_LAYER if getattr(layer, key, 0)})


class Rates:
    """Variables that take the place of the constants in a compiled Keras model and its optimizer."""

    def __init__(self, network: Any, model: ModelConfig, optimizer: OptimizerConfig) -> None:
        rates = {name: tf.Variable(rate, trainable=False) for name, rate in rates_of(model, optimizer).items()}
        self._variables = rates
        rule, rate, fall = network.optimizer, rates["learning_rate"], learning_rate(1.0, optimizer.schedule)
        rule.learning_rate = (lambda: rate * fall(rule.iterations)) if optimizer.schedule else rate.value
        rule.weight_decay = rates.get("weight_decay")
        for name, layer in layer_settings(model).items():
            if layer.l1 or layer.l2:
                network.get_layer(name).kernel.regularizer = _Penalty(rates.get(f"{name}_l1"), rates.get(f"{name}_l2"))
            if f"{name}_dropout" in rates:
                network.get_layer(f"{name}_dropout").rate = rates[f"{name}_dropout"]

    def set(self, rates: Mapping[str, float]) -> None:
        """Train with `rates` from now on."""
        for name, rate in rates.items():
            self._variables[name].assign(rate)


class _Penalty(keras.Regularizer):  # type: ignore[misc]
    """Keras's penalties, which take only constants, times variables."""

    def __init__(self, l1: Any, l2: Any) -> None:
        terms = ((l1, keras.regularizers.L1(1.0)), (l2, keras.regularizers.L2(1.0)))
        self._terms = [(rate, penalty) for rate, penalty in terms if rate is not None]

    def __call__(self, kernel: Any) -> Any:
        return tf.add_n([rate * penalty(kernel) for rate, penalty in self._terms])
