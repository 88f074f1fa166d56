"""The `data` section: where prices come from."""

from pathlib import Path
from typing import Annotated

from finmlp.config.section import OneOrMore, Section
from finmlp.config.synthetic import SyntheticConfig


class DataConfig(Section):
    """Where prices come from, and which of them to use."""

    path: Path | None = None
    """A file, a folder or a glob, relative to the config file."""
    synthetic: SyntheticConfig | None = None
    """A simulated market instead of real prices."""
    symbols: Annotated[tuple[str, ...], OneOrMore] | None = None
    """The symbols to keep. All of them by default."""
