"""Print the table of docs/intervals.md: how often 90% intervals held the outcome, on each file of prices given.

Every study has the default features, network and folds. Finished runs are kept under --out, and are not trained again.
"""

import argparse
from pathlib import Path

import finmlp
from finmlp.intervals import interval_scores
from finmlp.report.numbers import number
from finmlp.runs.folder import MANIFEST

COVERAGE = 0.9
HORIZONS = {"return": 5, "volatility": 21}
YEARS = (2008, 2020)


def cells(prices: Path, kind: str, out: Path) -> list[str]:
    """One study's coverage over all of its rows, and in each of YEARS."""
    folder = out / f"{prices.stem}-{kind}"
    target = {"kind": kind, "horizon": HORIZONS[kind], "interval": COVERAGE}
    if not (folder / MANIFEST).exists():
        finmlp.train({"data": {"path": str(prices)}, "target": target}, folder, report=False)
    rows = finmlp.load_run(folder).predictions.dropna(subset=["actual", "lower"])
    parts = [rows, *(rows[rows["date"].dt.year == year] for year in YEARS)]
    return [number(interval_scores(part)["coverage"], ".1%") for part in parts]


def main(arguments: list[str] | None = None) -> None:
    """Print a line of Markdown for each file, as soon as it is done."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/coverage"))
    given = parser.parse_args(arguments)
    headers = [name for kind in HORIZONS for name in (f"`{kind}`, all", *map(str, YEARS))]
    print(f"| prices | {' | '.join(headers)} |\n|---|{'--:|' * len(headers)}")
    for prices in given.prices:
        try:
            line = [cell for kind in HORIZONS for cell in cells(prices, kind, given.out)]
        except finmlp.FinmlpError as error:
            line = [f"refused: {error}"]
        print(f"| {prices.stem} | {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
