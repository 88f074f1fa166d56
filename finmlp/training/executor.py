"""Runs folds on all cores, and saves each as it ends."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib import import_module
from pathlib import Path
from threading import Event

from threadpoolctl import threadpool_limits

from finmlp.training.folds import Fold
from finmlp.training.job import Work, fit_fold
from finmlp.training.results import FoldResult


def fit_folds(
    work: Work, folds: Sequence[Fold], store: Path | None = None, on_done: Callable[[], None] = lambda: None
) -> list[FoldResult]:
    """Each fold's result. Those already in the folder `store` are read, not fitted again."""
    import_module("finmlp.models.backend")  # before the limit below, which reaches only the libraries already loaded
    stop = Event()

    def run(fold: Fold) -> FoldResult:
        path = store and store / f"{fold.name}.npz"
        if path and path.exists():
            return FoldResult.load(path)
        result = fit_fold(work, fold, stop)
        if path:
            result.save(path)
        return result

    # One BLAS thread each: the cores are full already, and sums must not depend on how many workers there are.
    with threadpool_limits(1), ThreadPoolExecutor(work.training.workers or cores()) as pool:
        # The latest folds are the longest, so they go first.
        futures = [pool.submit(run, fold) for fold in reversed(folds)]
        try:
            for future in as_completed(futures):
                future.result()
                on_done()
        except BaseException:
            stop.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in reversed(futures)]


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
