"""The `data.synthetic` section: a simulated market."""

from typing import Any, Literal

from pydantic import Field, model_validator

from finmlp.config.section import Count, Section


class SyntheticConfig(Section):
    """A simulated daily market. A bare word is its `kind`."""

    kind: Literal["noise", "planted"] = "noise"
    """`noise` has nothing predictable in the mean; `planted` adds a known signal."""
    shape: Literal["interaction", "linear", "threshold", "fading"] = "interaction"
    """For `planted`: momentum that reverses in a turbulent week and goes on in a calm one; a sum of momentum and
    reversal; a rebound after a sharp fall; or the first of these, halving every eight years."""
    symbols: Count = Field(20, le=5_000)
    """How many symbols."""
    bars: Count = Field(4_000, ge=2, le=50_000)
    """How many weekdays, from 2000-01-03."""
    seed: int = Field(0, ge=0)
    """Chooses the market."""
    strength: float = Field(0.15, ge=0, le=1)
    """For `planted`: the size of the signal. 0.15 is an oracle R² near 0.5%, and R² grows with its square."""
    drift: float = Field(0.07, ge=-1, le=1)
    """The symbols' average expected return a year. Each has its own, from none to twice this."""
    gaps: float = Field(0.0, ge=0, le=0.5)
    """The share of bars that are missing, at random."""

    @model_validator(mode="before")
    @classmethod
    def _bare_kind(cls, values: Any) -> Any:
        return {"kind": values} if isinstance(values, str) else values
