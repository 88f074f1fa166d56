"""Choosing a fold's settings with Optuna. It sees only losses on purged parts of that fold's training window."""

import math
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from finmlp.config.loading import setting_of, with_setting
from finmlp.config.schema import Config
from finmlp.config.search import Range
from finmlp.config.section import validate
from finmlp.errors import ConfigError, TrainingError

AT_ONCE = 4
"""Candidates are drawn this many at a time however many workers there are, so that the choice never depends on that."""

Choices = Mapping[str, Any]


def with_choices(config: Config, choices: Choices) -> Config:
    """`config` with the searched keys set."""
    if not choices:
        return config
    values = config.model_dump(mode="json", include={"target", "model", "training"})
    for key, value in choices.items():
        values = with_setting(values, key, value)
    chosen = validate(Config, values)
    return config.model_copy(update={"model": chosen.model, "training": chosen.training})


def check_search(config: Config) -> None:
    """Fail now if Optuna is missing, or if a choice or the end of a range is not a valid setting."""
    if config.search is None:
        return
    if not find_spec("optuna"):
        raise ConfigError('search needs Optuna. In a clone of finmlp, run: pip install ".[search]"')
    ends, first = _ends(config), _first(config)
    for key, values in ends.items():
        for value in values:
            try:
                with_choices(config, first | {key: value})
            except ConfigError as error:
                raise ConfigError(f"search.space, {str(error).removeprefix('--set ')}") from None


def choose(config: Config, seed: Sequence[int], losses: Callable[[list[Choices]], list[float]]) -> Choices:
    """The best of the candidates. `losses` scores several at once, and gives infinity for one that cannot be fitted."""
    import optuna

    assert config.search
    space, count = config.search.space, config.search.candidates
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    entropy = int(np.random.SeedSequence(seed).generate_state(1)[0])
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=2 * AT_ONCE, seed=entropy))
    example = with_choices(config, _first(config))

    def draw(trial: Any, key: str, options: Range | list[Any]) -> Any:
        if not isinstance(options, Range):
            return options[trial.suggest_categorical(key, range(len(options)))]
        if isinstance(setting_of(example, key), int):
            return trial.suggest_int(key, int(options.low), int(options.high), log=options.log)
        return trial.suggest_float(key, options.low, options.high, log=options.log)

    tried: dict[str, tuple[float, Choices]] = {}
    for done in range(0, count, AT_ONCE):
        trials = [study.ask() for _ in range(min(AT_ONCE, count - done))]
        drawn: list[Choices] = [{key: draw(trial, key, options) for key, options in space.items()} for trial in trials]
        new = {repr(choices): choices for choices in drawn if repr(choices) not in tried}
        tried |= zip(new, zip(losses(list(new.values())), new.values(), strict=True), strict=True)
        for trial, choices in zip(trials, drawn, strict=True):
            study.tell(trial, tried[repr(choices)][0])
    loss, best = min(tried.values(), key=lambda each: each[0])
    if loss == math.inf:
        raise TrainingError(
            "every candidate of the search diverged, or had settings at odds with each other."
            " Lower the learning rates in search.space, or raise search.candidates."
        )
    return best


def _ends(config: Config) -> dict[str, list[Any]]:
    assert config.search
    space = config.search.space
    return {key: [each.low, each.high] if isinstance(each, Range) else each for key, each in space.items()}


def _first(config: Config) -> dict[str, Any]:
    return {key: values[0] for key, values in _ends(config).items()}
