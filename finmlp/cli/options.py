"""The arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.", show_default=False)]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.", show_default=False)]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to write. A new one by default.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in --out.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Do not draw report.html.")]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A Python file of your own features. Repeatable.")
]


def load_plugins(files: Sequence[Path] | None) -> None:
    """Run each --plugin file."""
    from finmlp.features.plugins import load_plugin

    for file in files or ():
        load_plugin(file)
