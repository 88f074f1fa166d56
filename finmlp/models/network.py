"""A network's settings, and the compiled `keras.Sequential` that they describe."""

from collections.abc import Iterator
from typing import Any

from finmlp.config.model import LayerConfig, ModelConfig, WeightsConfig
from finmlp.config.training import OptimizerConfig
from finmlp.models.backend import keras
from finmlp.models.heads import Head
from finmlp.models.losses import build_loss
from finmlp.models.optimizers import build_optimizer


def build_network(config: ModelConfig, head: Head, n_features: int, name: str = "mlp") -> Any:
    """The layers alone, with no loss or optimizer."""
    layers = [keras.Input((n_features,), name=f"{name}_features")]
    for label, layer in zip(layer_settings(config), config.hidden, strict=False):
        layers.extend(_hidden_layers(layer, label))
    layers.append(_dense(config.output, head.units, head.activation, head.initializer, "output"))
    return keras.Sequential(layers, name=name)


def layer_settings(config: ModelConfig) -> dict[str, WeightsConfig]:
    """Each dense layer's settings by its name, from the first to the output."""
    return {f"hidden_{number}": layer for number, layer in enumerate(config.hidden, 1)} | {"output": config.output}


def compile_network(network: Any, config: ModelConfig, head: Head, optimizer: OptimizerConfig, averaging: float) -> Any:
    """`network`, given its loss and optimizer."""
    loss = build_loss(config.loss or head.losses[0], head.units)
    network.compile(optimizer=build_optimizer(optimizer, averaging), loss=loss)
    return network


def _hidden_layers(layer: LayerConfig, name: str) -> Iterator[Any]:
    yield _dense(layer, layer.units, None if layer.normalization else layer.activation, "glorot_uniform", name)
    if layer.normalization:
        normalizations = {"batch": keras.layers.BatchNormalization, "layer": keras.layers.LayerNormalization}
        yield normalizations[layer.normalization](name=f"{name}_normalization")
        yield keras.layers.Activation(layer.activation, name=f"{name}_activation")
    if layer.dropout:
        yield keras.layers.Dropout(layer.dropout, name=f"{name}_dropout")


def _dense(weights: WeightsConfig, units: int, activation: str | None, initializer: str, name: str) -> Any:
    return keras.layers.Dense(
        units,
        activation,
        kernel_initializer=weights.initializer or initializer,
        kernel_regularizer=keras.regularizers.L1L2(weights.l1, weights.l2) if weights.l1 or weights.l2 else None,
        name=name,
    )
