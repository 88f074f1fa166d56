"""Results as Markdown, ready for the docs."""

from collections.abc import Iterable, Mapping


def print_table(rows: Iterable[Mapping[str, str]]) -> None:
    """Print each row as it comes, under the first one's keys."""
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
