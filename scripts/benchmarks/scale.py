"""The time and peak memory of a whole default `train` on a large panel, and whether memory stays flat. Linux only."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import finmlp
from benchmarks.commands import PEER, seconds
from benchmarks.timing import Timing

SYMBOLS, BARS = 500, 5_000
MOST_GB = 3
CALLS = 50


def run() -> Iterator[Timing]:
    importing = seconds("-c", PEER)
    with TemporaryDirectory() as folder:
        (small_time, small_peak), (taken, peak) = (_train(Path(folder), count) for count in (SYMBOLS // 10, SYMBOLS))
        work = f"train {SYMBOLS} symbols x {BARS:,} bars, with the report"
        yield Timing(work, taken, PEER, importing, 1 / 30)
        yield Timing(work, taken, "a tenth of the symbols", small_time, 1 / 12)
        yield Timing("its peak memory", peak, "the limit", MOST_GB, 1, "GB")
        yield Timing("its peak memory", peak, "a tenth of the symbols", small_peak, 1 / 10, "GB")
        sizes = [_size_after_training(Path(folder, "again"), seed) for seed in range(CALLS)]
        yield Timing(f"memory after {CALLS} calls of `train`", sizes[-1], "after 10", sizes[9], 0.97, "GB")


def _train(folder: Path, symbols: int) -> tuple[float, float]:
    """Seconds and GB, on a market with a signal, which keeps the networks training for longer than noise does."""
    prices, config = folder / "prices.parquet", folder / "study.yaml"
    finmlp.synthetic_market("planted", symbols=symbols, bars=BARS).prices.to_frame().to_parquet(prices)
    config.write_text(f"data: {{path: {prices.name}}}")
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "finmlp", "train", config], cwd=folder, stdout=subprocess.DEVNULL
    ) as run:
        _, status, usage = os.wait4(run.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def _size_after_training(folder: Path, seed: int) -> float:
    study = {"data": {"synthetic": {"symbols": 10, "bars": 2_000, "seed": seed}}}
    finmlp.train(study, folder, overwrite=True, report=False)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e9
