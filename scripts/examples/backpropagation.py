"""Back-propagation step by step in NumPy, beside Keras.

The network and its numbers are those of Dixon, Halperin and Bilokon, Machine Learning in Finance, chapter 4: three
inputs, two sigmoid layers of two units, a softmax over three classes, and plain gradient descent on one example.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import finmlp

Array = NDArray[np.float64]
Layers = list[tuple[Array, Array]]
"""Each layer's weights W, with a row for each of its units, and its biases b."""

WEIGHTS = ([[0.1, 0.3, 0.7], [0.9, 0.4, 0.4]], [[0.4, 0.3], [0.7, 0.2]], [[0.5, 0.6], [0.6, 0.7], [0.3, 0.2]])
START: Layers = [(np.array(w), np.ones(len(w))) for w in WEIGHTS]
X, Y = np.array([0.1, 0.7, 0.3]), np.array([1.0, 0.0, 0.0])
RATE, STEPS = 1.0, 200


def forward(layers: Layers) -> list[Array]:
    """Z(0), which is x, and then each layer's activations."""
    z = [X]
    for w, b in layers[:-1]:
        z.append(1 / (1 + np.exp(-(w @ z[-1] + b))))
    w, b = layers[-1]
    odds = np.exp(w @ z[-1] + b)
    return [*z, odds / odds.sum()]


def backward(layers: Layers, z: list[Array]) -> list[Array]:
    """Each layer's delta: the gradient of the cross-entropy in its W Z + b."""
    deltas = [z[-1] - Y]
    for depth in range(len(layers) - 1, 0, -1):
        slope = z[depth] * (1 - z[depth])
        deltas.insert(0, slope * (layers[depth][0].T @ deltas[0]))
    return deltas


def step(layers: Layers) -> Layers:
    """One step downhill. The gradient of a layer's weights is the outer product of its delta and its input."""
    z = forward(layers)
    each_layer = zip(layers, backward(layers, z), z[:-1], strict=True)
    return [(w - RATE * np.outer(delta, below), b - RATE * delta) for (w, b), delta, below in each_layer]


def in_numpy() -> Array:
    """The probability of the right class at the start, and after each step."""
    history = [START]
    for _ in range(STEPS):
        history.append(step(history[-1]))
    return np.array([forward(layers)[-1] @ Y for layers in history])


def in_keras() -> Array:
    """The same from Keras, in single precision."""
    hidden = [{"units": 2, "activation": "sigmoid"}] * 2
    descent = {"name": "sgd", "learning_rate": RATE, "momentum": 0}
    model: Any = finmlp.build_model({"hidden": hidden}, n_features=3, kind="signal", optimizer=descent)
    model.set_weights([array for w, b in START for array in (w.T, b)])
    right = [model.predict_on_batch(X[None])[0] @ Y]
    for _ in range(STEPS):
        model.train_on_batch(X[None], Y[None])
        right.append(model.predict_on_batch(X[None])[0] @ Y)
    return np.array(right)


def main() -> tuple[Array, Array]:
    """Print the first step in full, and then the descent."""
    z = forward(START)
    print("The first step\nlayer  activations Z                 delta")
    for depth, delta in enumerate(backward(START, z), start=1):
        print(f"{depth:5}  {z[depth].round(5)!s:28}  {delta.round(5)}")

    ours, theirs = in_numpy(), in_keras()
    print("\nsteps  loss, NumPy   loss, Keras  p(right class)")
    for steps in (0, 1, 2, 10, 50, STEPS):
        print(f"{steps:5}  {-np.log(ours[steps]):.10f}  {-np.log(theirs[steps]):11.7f}  {ours[steps]:14.9f}")
    print(f"\nThe probabilities differ by at most {np.abs(ours - theirs).max():.1g}.")
    return ours, theirs


if __name__ == "__main__":
    main()
