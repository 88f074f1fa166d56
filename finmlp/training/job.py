"""One fold's job, from its rows to its result. It depends on no other fold, so folds run in any order, anywhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from finmlp.config.model import ModelConfig
from finmlp.config.training import TrainingConfig
from finmlp.errors import TrainingError
from finmlp.models.heads import HEADS
from finmlp.targets.base import Labels
from finmlp.training.baselines import LEARNERS, Problem
from finmlp.training.folds import Fold, Timeline
from finmlp.training.results import FoldResult
from finmlp.training.scaling import Scaling


@dataclass(frozen=True)
class Work:
    """What all of a study's folds share."""

    features: NDArray[np.float32]
    labels: Labels
    timeline: Timeline
    kind: str
    model: ModelConfig
    training: TrainingConfig
    baselines: Mapping[str, str]


def fit_fold(work: Work, fold: Fold, stop: Event | None = None) -> FoldResult:
    """Fit the scaling, the ensemble and the baselines on the fold's past, and forecast its test rows."""
    from finmlp.training.engine import Table
    from finmlp.training.member import Fitting
    from finmlp.training.replicas import Design, borrow

    config, head, timeline = work.training, HEADS[work.kind], work.timeline
    rows, test = fold.training_rows(timeline), fold.test_rows(timeline)
    splits = timeline.splits(rows)
    table = Table(work.features, work.labels.trained_on, Scaling.fit(work.features, rows))
    start = timeline.dates[fold.start].timetuple()[:6]

    with borrow(Design.of(work.model, work.kind, config, table)) as engine:
        fitting = Fitting.of(engine, table, config, head, rows, sequence=work.labels.sequence, stop=stop)
        members = []
        for number in range(config.ensemble):
            fitted, held_out = splits[number % len(splits)] if config.patience else (rows, None)
            members.append(fitting.fit(fitted, held_out, np.random.SeedSequence([config.seed, *start, number])))
        total = sum(engine.outputs(member.weights, table, test).astype(float) for member in members)

    outputs = {"mlp": np.divide(total, len(members))}
    if not np.isfinite(outputs["mlp"]).all():
        raise TrainingError("the fit diverged: its forecasts are not finite. Lower training.optimizer.learning_rate.")
    problem = Problem(work.features, table.scaling, work.labels, head, rows, splits, test)
    outputs |= {name: LEARNERS[learner](problem) for name, learner in work.baselines.items()}
    curves = np.vstack([np.insert(member.curve, 0, number, axis=1) for number, member in enumerate(members)])
    return FoldResult(table.scaling, np.stack([member.weights for member in members]), curves, outputs)
