import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import finmlp
from finmlp.runs.folder import writing


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_has_its_files_and_no_pickle(trained):
    run = trained("return")
    names = {path.as_posix() for path in contents(run.path)}
    assert {"config.yaml", "manifest.json", "prices.parquet", "equity.csv", "trades.csv"} < names
    assert {name.rpartition(".")[2] for name in names} == {"yaml", "json", "parquet", "csv", "keras", "npz"}
    assert {"date", "symbol", "fold", "forecast", "actual", "mean", "ridge"} < set(run.predictions)
    metrics = json.loads((run.path / "metrics.json").read_text(), parse_constant=pytest.fail)
    assert {"total_return", "cagr", "sharpe", "sortino", "max_drawdown", "turnover"} < set(metrics["backtest"])


def test_a_moved_runs_own_config_reproduces_it(trained, tmp_path):
    moved = shutil.copytree(trained("return").path, tmp_path / "moved")
    again = finmlp.train(moved / "config.yaml", tmp_path / "again", report=False)
    pd.testing.assert_frame_equal(again.predictions, trained("return").predictions, check_exact=True)
    assert again.metrics["backtest"] == trained("return").metrics["backtest"]


def test_every_kind_of_model_opens_in_a_fresh_process_and_gives_the_saved_forecasts(trained):
    runs = [trained(kind) for kind in ("return", "signal", "direction", "volatility", "position")]
    script = (
        "import sys, finmlp\n"
        "for run in map(finmlp.load_run, sys.argv[1:]):\n"
        "    rows = finmlp.build_features(run.prices, run.config.features).to_numpy()[-4:]\n"
        "    print(run.model(rows).numpy().tolist())"
    )
    done = subprocess.run([sys.executable, "-c", script, *(run.path for run in runs)], capture_output=True, text=True)
    assert done.stderr == ""
    for run, line in zip(runs, done.stdout.splitlines(), strict=True):
        forecast = run.plan.target.columns(np.array(json.loads(line)), run.latest["scale"].to_numpy())["forecast"]
        np.testing.assert_allclose(forecast, run.latest["forecast"], atol=1e-6)


def test_a_finished_run_is_replaced_only_on_request_and_only_by_a_whole_one(trained, small_config, tmp_path):
    folder = shutil.copytree(trained("return").path, tmp_path / "run")
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    with pytest.raises(finmlp.RunError, match="already holds a finished run"):
        finmlp.train(small_config(), folder)
    with pytest.raises(finmlp.TrainingError, match="diverged"):
        finmlp.train(small_config(), folder, overrides=["training.optimizer.learning_rate=1e6"], overwrite=True)
    assert contents(folder) == before
    run = finmlp.train(small_config(), folder, overrides=["training.seed=1"], overwrite=True, report=False)
    assert (run.config.training.seed, (folder / "notes.txt").read_text()) == (1, "mine")


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "unfinished/draft.txt"])
def test_a_folder_that_holds_anything_else_is_never_written(small_config, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(finmlp.RunError, match="is not a run"):
        finmlp.train(small_config(), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_two_processes_cannot_write_one_run(tmp_path):
    script = "import sys, pathlib\nfrom finmlp.runs.folder import writing\n"
    script += "with writing(pathlib.Path(sys.argv[1]), 'job', {}): pass"
    with writing(tmp_path, "job", {}):
        second = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "another process is writing" in second.stderr


@pytest.mark.parametrize(
    ("name", "part"),
    [("metrics.json", "metrics"), ("predictions.parquet", "predictions"), ("model/ensemble.keras", "model")],
)
def test_a_damaged_file_is_named(trained, tmp_path, name, part):
    folder = shutil.copytree(trained("return").path, tmp_path / "run")
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(finmlp.RunError, match=f"{name} is damaged"):
        getattr(finmlp.load_run(folder), part)


def test_a_run_from_a_later_format_asks_for_an_upgrade(trained, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(trained("return").manifest | {"format": 99}))
    with pytest.raises(finmlp.RunError, match="Upgrade finmlp"):
        finmlp.load_run(tmp_path)
