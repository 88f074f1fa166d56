"""`python -m finmlp` is the `finmlp` command."""

from finmlp.cli.main import program

program()
