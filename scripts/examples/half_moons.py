"""Two half-moons that no straight line parts, and four classifiers, scored on held-out points. Draws half_moons.png."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import make_moons
from sklearn.metrics import log_loss

import finmlp

X, Y = make_moons(500, noise=0.2, random_state=0)
X_HELD_OUT, Y_HELD_OUT = make_moons(2_000, noise=0.2, random_state=1)
GRID = np.meshgrid(np.linspace(-3, 4, 120), np.linspace(-3, 3.5, 120))
POINTS = np.stack(GRID, axis=-1).reshape(-1, 2)


def main() -> tuple[pd.DataFrame, pd.Series]:
    """Print the scores and the Bayesian network's doubt, and draw the decision regions."""
    models = {
        "logistic": finmlp.MLPClassifier(hidden=[]),
        "shallow": finmlp.MLPClassifier(hidden=[16]),
        "deep": finmlp.MLPClassifier(hidden=[16, 16, 16]),
        "Bayesian": finmlp.MLPClassifier(hidden=[16, 16], bayesian=True),
    }
    scores, maps = pd.DataFrame(index=list(models)), {}
    for name, model in models.items():
        scores.loc[name, "accuracy"] = model.fit(X, Y).score(X_HELD_OUT, Y_HELD_OUT)
        scores.loc[name, "log-loss"] = log_loss(Y_HELD_OUT, model.predict_proba(X_HELD_OUT))
        maps[f"{name}: {scores.loc[name, 'accuracy']:.2%} right"] = model.predict_proba(POINTS)[:, 1], "RdBu", 1.0

    bayesian = models["Bayesian"]
    spread, right = bayesian.predict_spread(X_HELD_OUT)[:, 1], bayesian.predict(X_HELD_OUT) == Y_HELD_OUT
    doubt = pd.Series({"where it is right": spread[right].mean(), "where it is wrong": spread[~right].mean()})
    print(f"On {len(X_HELD_OUT):,} held-out points\n{scores.round(4)}")
    print(f"\nThe Bayesian network's mean spread\n{doubt.round(3).to_string()}")

    maps["Bayesian: spread of the probability"] = bayesian.predict_spread(POINTS)[:, 1], "Greens", 0.4
    figure = Figure((12, 6.5), layout="constrained")
    for place, (title, (values, colours, top)) in enumerate(maps.items(), start=1):
        axes = figure.add_subplot(2, 3, place, title=title)
        shading = axes.pcolormesh(*GRID, values.reshape(GRID[0].shape), cmap=colours, vmin=0, vmax=top, alpha=0.5)
        figure.colorbar(shading)
        axes.scatter(X[:, 0], X[:, 1], s=12, c=Y, cmap="RdBu", edgecolors="white", linewidths=0.4)
    figure.savefig("half_moons.png")
    print("\nPlot: half_moons.png")
    return scores, doubt


if __name__ == "__main__":
    main()
