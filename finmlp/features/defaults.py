"""The features of a config that lists none."""

from finmlp.data.prices import Prices
from finmlp.features.registry import FeatureSpec


def default_features(prices: Prices) -> tuple[FeatureSpec, ...]:
    """The default set for the size of these bars. It needs closes only."""
    items = ["returns", {"momentum": {"windows": [5, 21, 63, 252]}}, "volatility"]
    return tuple(FeatureSpec.model_validate(item) for item in items)
