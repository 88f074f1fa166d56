"""The `finmlp` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

import typer

from finmlp.cli.terminal import err
from finmlp.errors import FinmlpError

app = typer.Typer(
    help="Does this neural signal have an edge, out of sample and after costs?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in ("train", "backtest", "predict", "data", "audit", "compare", "explain", "export", "init"):
    if find_spec(f"finmlp.cli.{name}"):
        app.command()(getattr(import_module(f"finmlp.cli.{name}"), name))


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake prints one message and exits with 2."""
    log = logging.getLogger("finmlp")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="finmlp")
    except FinmlpError as error:
        err.print(f"error: {error}")
        sys.exit(2)
