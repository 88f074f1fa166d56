"""What a fold leaves behind, and its file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finmlp.files import plain, replacing
from finmlp.training.scaling import Scaling

CURVE_COLUMNS = ("member", "step", "training_loss", "held_out_loss")
_OUTPUTS = "outputs_"


@dataclass(frozen=True)
class FoldResult:
    """A fitted ensemble, and the outputs on the fold's test rows."""

    scaling: Scaling
    weights: NDArray[np.float32]
    """A row for each member: its Keras weights, flattened and end to end."""
    curves: NDArray[np.float64]
    """A row for each check of each member, with CURVE_COLUMNS."""
    outputs: dict[str, NDArray[np.floating]]
    """By model: "mlp" and each baseline."""
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """The settings that a search chose for the fold, in the types of JSON."""

    def save(self, path: Path) -> None:
        """Write plain arrays, whole or not at all."""
        arrays = {"centre": self.scaling.centre, "spread": self.scaling.spread, "weights": self.weights}
        outputs = {_OUTPUTS + model: values for model, values in self.outputs.items()}
        with replacing(path) as scratch:
            np.savez(
                scratch,
                allow_pickle=False,
                curves=self.curves,
                chosen=json.dumps(plain(self.chosen)),
                **arrays,
                **outputs,
            )

    @classmethod
    def load(cls, path: Path) -> "FoldResult":
        """The reverse of `save`."""
        with np.load(path) as saved:
            outputs = {name.removeprefix(_OUTPUTS): saved[name] for name in saved if name.startswith(_OUTPUTS)}
            scaling, chosen = Scaling(saved["centre"], saved["spread"]), json.loads(saved["chosen"].item())
            return cls(scaling, saved["weights"], saved["curves"], outputs, chosen)
