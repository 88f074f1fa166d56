"""The whole config, and the rules that span its sections."""

from typing import Self

from pydantic import Field, model_validator

from finmlp.config.backtest import BacktestConfig
from finmlp.config.data import DataConfig
from finmlp.config.evaluation import EvaluationConfig
from finmlp.config.model import ModelConfig
from finmlp.config.search import SearchConfig
from finmlp.config.section import Count, Section, mistake
from finmlp.config.target import TargetConfig
from finmlp.config.training import TrainingConfig, WalkForwardConfig
from finmlp.errors import suggestion
from finmlp.execution import Fill
from finmlp.features.registry import FeatureList
from finmlp.models.heads import HEADS
from finmlp.targets.registry import TARGETS


class Config(Section):
    """One study, from prices to backtest."""

    data: DataConfig = DataConfig()
    """Where prices come from."""
    features: FeatureList | None = None
    """What the network sees. Leave it out for the default set."""
    target: TargetConfig = TargetConfig()
    """What is forecast."""
    fill: Fill = "next_close"
    """When a decision trades: `next_close`, `next_open`, or `same_close`, which is optimistic."""
    delist_after: Count | None = Field(None, le=100_000_000)
    """Missed dates in a row after which a symbol counts as delisted. A month's worth by default, and at least 3."""
    model: ModelConfig = ModelConfig()
    """The network."""
    training: TrainingConfig = TrainingConfig()
    """How it is fitted."""
    search: SearchConfig | None = None
    """Settings for each fold to choose by itself. It needs the `search` extra."""
    walk_forward: WalkForwardConfig = WalkForwardConfig()
    """The folds."""
    backtest: BacktestConfig = BacktestConfig()
    """How forecasts are traded."""
    evaluation: EvaluationConfig = EvaluationConfig()
    """How the result is judged."""

    @model_validator(mode="after")
    def _settings_fit_the_target(self) -> Self:
        kind = self.target.kind
        if kind not in TARGETS:
            raise mistake(f"{kind!r} is not a kind of target. {suggestion(kind, TARGETS)}", "target", "kind")
        for key in self.target.model_dump(exclude_defaults=True, exclude={"kind", "horizon", *TARGETS[kind].options}):
            raise mistake(f"a {kind} target has no such setting. Remove it.", "target", key)
        if self.target.barrier and self.target.relative:
            raise mistake("barriers follow one symbol's own prices. Remove it, or `barrier`.", "target", "relative")

        head = HEADS[kind]
        if problem := head.objection(self.model):
            raise mistake(problem[1], "model", problem[0])
        weights = self.training.class_weight
        if weights and not head.classes:
            raise mistake(f"a {kind} target has no classes. Remove it.", "training", "class_weight")
        if isinstance(weights, tuple) and len(weights) != len(head.classes):
            raise mistake(f"give one weight for each of {', '.join(head.classes)}.", "training", "class_weight")
        return self
