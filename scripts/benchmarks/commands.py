"""Whole commands, from start to exit, beside `python -c "import keras"`."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import Timing, best_of

QUICKSTART = Path(__file__).resolve().parents[2] / "configs" / "quickstart.yaml"
PEER = "import keras"


def seconds(*arguments: object, repeats: int = 3) -> float:
    """The shortest of several runs of Python."""
    command = [sys.executable, *map(str, arguments)]
    return best_of(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def run() -> Iterator[Timing]:
    importing = seconds("-c", PEER)
    with TemporaryDirectory() as folder:
        first, second = (["--out", Path(folder, name), "--overwrite"] for name in ("first", "second"))
        commands = {
            "train the quickstart, with its report": (["train", QUICKSTART, *first], 1 / 3),
            "backtest it again, --no-report": (["backtest", first[1], "--no-report", *second], 2),
            "predict": (["predict", first[1]], 2),
        }
        for name, (arguments, goal) in commands.items():
            yield Timing(name, seconds("-m", "finmlp", *arguments), PEER, importing, goal)
