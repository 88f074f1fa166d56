"""The `model` section: the network's layers and its loss."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from finmlp.config.section import Count, OneOrMore, Section

# Spelled out so that a mistake is found without loading Keras. A test holds them to Keras's own lists.
Activation = Literal[
    "relu", "tanh", "sigmoid", "linear", "celu", "elu", "exponential", "gelu", "hard_shrink", "hard_sigmoid",
    "hard_silu", "hard_swish", "hard_tanh", "leaky_relu", "log_sigmoid", "log_softmax", "mish", "relu6", "selu", "silu",
    "soft_shrink", "softmax", "softplus", "softsign", "sparse_plus", "sparse_sigmoid", "sparsemax", "squareplus",
    "swish", "tanh_shrink",
]  # fmt: skip
Initializer = Literal[
    "glorot_uniform", "glorot_normal", "he_uniform", "he_normal", "lecun_uniform", "lecun_normal", "orthogonal",
    "random_uniform", "random_normal", "truncated_normal", "zeros", "ones",
]  # fmt: skip
LossName = Literal["mse", "mae", "huber", "crossentropy", "qlike", "sharpe"]


class WeightsConfig(Section):
    """How a layer's weights start, and how they are penalised."""

    l1: float = Field(0.0, ge=0)
    """Penalty on the sum of absolute weights."""
    l2: float = Field(0.0, ge=0)
    """Penalty on the sum of squared weights."""
    initializer: Initializer | None = None
    """A Keras initialiser. By default `glorot_uniform`, and `zeros` for the output of every kind but `position`."""


class LayerConfig(WeightsConfig):
    """One hidden layer: dense, then normalisation, activation and dropout. A bare number is its `units`."""

    units: Count = Field(le=16_384)
    """The layer's width."""
    activation: Activation = "relu"
    """A Keras activation, by name."""
    normalization: Literal["batch", "layer"] | None = None
    """Batch or layer normalisation, before the activation."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The share of units dropped at each training step."""

    @model_validator(mode="before")
    @classmethod
    def _bare_width(cls, values: Any) -> Any:
        return {"units": values} if isinstance(values, str) or hasattr(values, "__index__") else values


class ModelConfig(Section):
    """The network. Its output layer follows from `target.kind`."""

    hidden: Annotated[tuple[LayerConfig, ...], OneOrMore] = Field(
        (LayerConfig(units=32), LayerConfig(units=16, activation="tanh")), max_length=100
    )
    """The hidden layers. `[]` gives linear or logistic regression."""
    output: WeightsConfig = WeightsConfig()
    """The output layer's weights."""
    loss: LossName | None = None
    """For `return`: `mse` (the default), `mae` or `huber`. Classes use `crossentropy`, `volatility` uses `qlike` and
    `position` uses `sharpe`."""
