import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from scripts.examples import backpropagation, depth_and_width, half_moons


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_backpropagation_gives_the_textbooks_numbers_and_agrees_with_keras():
    ours, keras = backpropagation.main()
    assert -np.log(ours[:3]) == pytest.approx([1.0245882245, 0.1548553079, 0.0939242189], abs=1e-10)
    assert ours[200] == pytest.approx(0.998789803, abs=1e-9)
    np.testing.assert_allclose(keras, ours, atol=1e-6)


def test_depth_doubles_the_pieces_and_digits_keep_the_error_within_its_bound(tmp_path):
    saws, errors = depth_and_width.main()
    assert saws["pieces"].tolist() == [2, 4, 16, 256]
    assert (errors["worst error"] <= 3 / 2 ** (errors["digits"] - 1)).all()
    assert (tmp_path / "depth_and_width.png").stat().st_size


def test_the_polynomial_network_is_exact_where_x_has_few_digits():
    x = np.arange(9)[:, None] / 8
    np.testing.assert_allclose(depth_and_width.polynomial([0, 0, 0, 0, 1], 4)(x), x**4, atol=1e-6)


def test_hidden_layers_part_the_half_moons_and_the_bayesian_network_doubts_its_mistakes(tmp_path):
    scores, doubt = half_moons.main()
    line = LogisticRegression().fit(half_moons.X, half_moons.Y).score(half_moons.X_HELD_OUT, half_moons.Y_HELD_OUT)
    assert scores.loc["logistic", "accuracy"] == pytest.approx(line, abs=0.02)
    assert (scores.drop("logistic")["accuracy"] > line + 0.05).all()
    assert doubt["where it is wrong"] > 2 * doubt["where it is right"]
    assert (tmp_path / "half_moons.png").stat().st_size
