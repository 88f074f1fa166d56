"""How commands print: results to standard output, progress and warnings to standard error."""

from collections.abc import Iterable, Sequence
from textwrap import TextWrapper

from rich import box
from rich.console import Console
from rich.table import Table

WIDTH = 80

# Markup is off so that a symbol or a path with brackets in it prints as it is.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_sentences(sentences: Iterable[str], indent: str = "", style: str = "") -> None:
    """Print each sentence on lines of its own, which never break a symbol or a date."""
    wrapper = TextWrapper(WIDTH, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False)
    for sentence in sentences:
        out.print(wrapper.fill(sentence), style=style)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` are set left and whose others are set right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    out.print(table)
