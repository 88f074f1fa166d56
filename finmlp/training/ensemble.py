"""A fold's scaling and members as one Keras model, from raw feature rows to the mean output."""

from typing import Any

import numpy as np

from finmlp.config.model import ModelConfig
from finmlp.models.backend import keras
from finmlp.models.heads import HEADS
from finmlp.models.network import build_network
from finmlp.training.results import FoldResult
from finmlp.training.scaling import scale


def build_ensemble(config: ModelConfig, kind: str, result: FoldResult) -> Any:
    """The members stand inside it as Sequential models named member_0, member_1 and so on."""
    n_features = len(result.scaling.centre)
    features = keras.Input((n_features,), name="features")
    scaled = scale(features, result.scaling.centre, result.scaling.spread, keras.ops)
    outputs = []
    for number, weights in enumerate(result.weights):
        member = build_network(config, HEADS[kind], n_features, name=f"member_{number}")
        shapes = [tuple(weight.shape) for weight in member.weights]
        parts = np.split(weights, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        member.set_weights([part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)])
        outputs.append(member(scaled))
    return keras.Model(features, keras.layers.Average()(outputs) if outputs[1:] else outputs[0], name="ensemble")
